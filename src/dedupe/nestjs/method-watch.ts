// An interceptor after ours can answer while the method still runs, as the usual one for timeouts does. Taken for
// the call's end, that would free the keys, and a retry would run beside the method. So each method gets one more
// interceptor, the innermost, which shows the guard when the method itself ends.
import { UseInterceptors } from "@nestjs/common";
import type { GraphQLResolveInfo } from "graphql";
import { from, lastValueFrom, type Observable } from "rxjs";
import { LATER_INTERCEPTORS, type LaterInterceptors, laterInterceptorsOf } from "../hosts/interceptors.js";
import { ignore } from "../promises.js";
import { enteredGuard, insideGuard } from "../schema/marks.js";
import { interceptorsOf, type Method } from "./application.js";
import type { CallHandler, ExecutionContext } from "./execution.js";

/** A registered symbol, so that two copies of this library share one watcher. */
const IS_WATCHER = Symbol.for("graphql-dedupe.method-watcher");

const WATCHER = {
  [IS_WATCHER]: true,
  intercept(execution: ExecutionContext, next: CallHandler): Observable<unknown> {
    const info = execution.getArgs()[3] as GraphQLResolveInfo | undefined;
    const chain = info && (laterInterceptorsOf(info) as Chain | undefined);
    return chain ? from(chain.reach(next)) : next.handle();
  },
};

const nameOf = (info: GraphQLResolveInfo): string => `${info.parentType.name}.${info.fieldName}`;

const isWatcher = (interceptor: object): boolean => IS_WATCHER in interceptor;

/** Must be called before `GraphQLModule` reads the methods' interceptors, which it does in `onModuleInit`. */
export function watchMethods(methods: readonly Method[]): void {
  for (const { handler, name, resolves } of methods) {
    if (!resolves || resolves.type === "Subscription" || interceptorsOf(handler).some(isWatcher)) continue;
    UseInterceptors(WATCHER)(handler, name, { value: handler });
  }
}

/** One call's way from the guard to its method. */
export class Chain implements LaterInterceptors {
  gaveUp = false;
  /** Settles as the interceptors did, if they gave up. The client gets that at once, as it would without us. */
  readonly earlyAnswer: Promise<unknown>;
  #answerEarly: (answer: Promise<unknown>) => void = ignore;
  readonly #next: CallHandler;
  readonly #info: GraphQLResolveInfo;
  /** More than one if an interceptor retries. */
  readonly #runs: Promise<unknown>[] = [];
  #running = 0;
  /** The interceptors have failed the call, so its keys may be free by now. */
  #hasFailed = false;
  #replayed: Promise<unknown> | undefined;

  constructor(execution: ExecutionContext, info: GraphQLResolveInfo, next: CallHandler) {
    this.#next = next;
    this.#info = info;
    this.earlyAnswer = new Promise((resolve) => {
      this.#answerEarly = resolve;
    });
    // With no watcher, `pass` would run the method. A second `DedupeInterceptor` leaves the call to the first.
    const isSecond = enteredGuard(info, nameOf(info));
    if (!isSecond && interceptorsOf(execution.getHandler()).some(isWatcher))
      Object.assign(info, { [LATER_INTERCEPTORS]: this });
  }

  /** The guard's resolver. It ends as the interceptors do or, if they gave up, as the method does. */
  async run(): Promise<unknown> {
    const answer = lastValueFrom(this.#next.handle());
    await answer.catch(() => {
      this.#hasFailed = true;
    });
    if (this.#running === 0) return answer;
    this.#answerEarly(answer);
    await Promise.allSettled(this.#runs);
    this.gaveUp = true;
    return Promise.any(this.#runs).catch(({ errors }: AggregateError) => Promise.reject(errors.at(-1)));
  }

  async pass(result: unknown): Promise<unknown> {
    this.#replayed = Promise.resolve(result);
    // Marked as the guard marks its resolver, since our own interceptors may be among them.
    const passing = insideGuard({ field: nameOf(this.#info) }, () => lastValueFrom(this.#next.handle()));
    return passing(undefined, {}, undefined, this.#info);
  }

  /** The watcher's part: the call has come through all the interceptors. */
  reach(method: CallHandler): Promise<unknown> {
    if (this.#replayed) return this.#replayed;
    // An interceptor that awaits goes on after a timeout, and would start the method beside the call's retry.
    if (this.#hasFailed)
      return Promise.reject(new Error(`The call to ${nameOf(this.#info)} failed before its method started.`));
    this.#running++;
    const run = lastValueFrom(method.handle()).finally(() => this.#running--);
    this.#runs.push(run);
    return run;
  }
}
