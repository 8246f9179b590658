// What happens in a Nest app before it has started, and after one of its interceptors has timed a call out.
import "reflect-metadata";
import { join } from "node:path";
import { ApolloDriver } from "@nestjs/apollo";
import { Global, Module, RequestTimeoutException, UseInterceptors } from "@nestjs/common";
import { APP_INTERCEPTOR, NestFactory } from "@nestjs/core";
import { Args, GraphQLModule, Mutation, Query, Resolver } from "@nestjs/graphql";
import { FastifyAdapter } from "@nestjs/platform-fastify";
import { catchError, lastValueFrom, map, mergeMap, of, race, Subject, throwError } from "rxjs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { graphql } from "../../support/client.js";
import { LOOPBACK } from "../../support/ports.js";
import { until } from "../../support/until.js";
import { projectWithInstalledCore } from "./installed-core.js";

const project = projectWithInstalledCore({
  "entry.js": 'export * from "@graphql-dedupe/core"; export * from "@graphql-dedupe/core/nestjs";',
});
const { createDedupe, Dedupe, DedupeInterceptor, DedupeModule, DedupeService, memoryStore } = await import(
  join(project, "entry.js")
);

const RULE = { keys: ["email"], onDuplicate: "REPLAY", waitMs: 0 };
const OPTIONS = () => ({ store: memoryStore(), caller: () => "ada" });
const ruled = (options = {}) =>
  DedupeModule.forRoot({ ...OPTIONS(), rules: { "Mutation.invite": RULE }, ...options });

function resolverOf(work: () => unknown, ...decorators: MethodDecorator[]) {
  const decorated: MethodDecorator = (...method) => {
    for (const decorator of decorators) decorator(...method);
  };
  @Resolver()
  class Invites {
    @Query(() => Boolean)
    ok() {
      return true;
    }
    @Mutation(() => String, { nullable: true })
    @decorated
    invite(@Args("email") _email: string) {
      return work();
    }
  }
  return Invites;
}

async function create(imports: unknown[], providers: unknown[]) {
  @Module({
    imports: [GraphQLModule.forRoot({ driver: ApolloDriver, autoSchemaFile: true }), ...imports],
    providers,
  })
  class App {}
  const app = await NestFactory.create(App, new FastifyAdapter(), { logger: false, abortOnError: false });
  onTestFinished(() => app.close());
  return app;
}

async function listen(app) {
  await app.listen(0, LOOPBACK);
  return async () => {
    const { data, errors } = await graphql(
      `${await app.getUrl()}/graphql`,
      'mutation { invite(email: "a") }',
    );
    return errors
      ? errors[0].extensions.retryable === undefined
        ? errors[0].message
        : errors[0].extensions.code
      : data.invite;
  };
}

describe("a timeout", () => {
  /** `invite` ends when the test says, and so does the interceptor's time. */
  function slowApp() {
    const runs = [];
    const expired = new Subject();
    const expiry = expired.pipe(mergeMap(() => throwError(() => new RequestTimeoutException())));
    return {
      runs,
      work: () => new Promise((resolve, reject) => runs.push({ resolve, reject })),
      timeout: { intercept: (_execution, next) => race(next.handle(), expiry) },
      expire: () => expired.next(0),
      async timedOut(invite) {
        const [answer, count] = [invite(), runs.length];
        await until(() => runs.length > count);
        expired.next(0);
        return answer;
      },
    };
  }
  const shouting = { intercept: (_execution, next) => next.handle().pipe(map((text) => `${text}!`)) };
  const global = (useValue) => ({ provide: APP_INTERCEPTOR, useValue });
  /** The root module's providers would come before ours. */
  function later(...interceptors: object[]) {
    @Module({ providers: interceptors.map(global) })
    class Later {}
    return Later;
  }
  const onceEnded = (invite) =>
    until(async () => ((answer) => answer !== "DUPLICATE_IN_PROGRESS" && answer)(await invite()));

  test.each(
    Object.entries({
      "a global provider": ({ work, timeout }) =>
        create([ruled(), later(shouting, timeout)], [resolverOf(work)]),
      async useGlobalInterceptors({ work, timeout }) {
        return (await create([ruled()], [resolverOf(work)])).useGlobalInterceptors(timeout, shouting);
      },
      "the method": ({ work, timeout }) =>
        create(
          [DedupeModule.forRoot(OPTIONS())],
          [resolverOf(work, Dedupe(RULE), UseInterceptors(shouting, timeout))],
        ),
      "an app with no module": ({ work, timeout }) =>
        create(
          [],
          [
            resolverOf(work, Dedupe(RULE)),
            ...[DedupeInterceptor(createDedupe(OPTIONS())), shouting, timeout].map(global),
          ],
        ),
      "an app that has ours twice"({ work, timeout }) {
        const ours = DedupeInterceptor(createDedupe(OPTIONS()));
        return create([], [resolverOf(work, Dedupe(RULE)), ...[ours, shouting, timeout, ours].map(global)]);
      },
      "before ours": ({ work, timeout }) =>
        create(
          [],
          [
            resolverOf(work, Dedupe(RULE)),
            ...[timeout, DedupeInterceptor(createDedupe(OPTIONS())), shouting].map(global),
          ],
        ),
    }),
  )("in %s reaches the client at once, and the keys stay with the method", async (_, appOf) => {
    const slow = slowApp();
    const invite = await listen(await appOf(slow));
    expect(await slow.timedOut(invite)).toBe("Request Timeout");
    expect(await invite()).toBe("DUPLICATE_IN_PROGRESS");
    slow.runs[0].resolve("sent");
    expect([await onceEnded(invite), await invite(), slow.runs.length]).toEqual(["sent!", "sent!", 1]);
  });

  test.each([
    ["throws", ({ reject }) => reject(new Error("failed"))],
    ["returns a failure", ({ resolve }) => resolve("refused")],
  ])("frees the keys once the method %s", async (_, end) => {
    const slow = slowApp();
    const onEvent = vi.fn();
    const module = ruled({ onEvent, isFailure: (result) => result === "refused" });
    const invite = await listen(
      await create([module, later(shouting, slow.timeout)], [resolverOf(slow.work)]),
    );
    await slow.timedOut(invite);
    end(slow.runs[0]);
    await until(() => onEvent.mock.calls.some(([{ type }]) => type === "failed"));

    const retry = invite();
    await until(() => slow.runs.length === 2);
    slow.runs[1].resolve("sent");
    expect([await retry, await invite()]).toEqual(["sent!", "sent!"]);
  });

  test("that comes before the method has started keeps it from starting, since the keys are free", async () => {
    const slow = slowApp();
    const [gates, passed] = [[], vi.fn()];
    // As one that waits for a connection, and wraps the method in a transaction.
    const waiting = {
      async intercept(_execution, next) {
        await new Promise((resolve) => gates.push(resolve));
        return of(await lastValueFrom(next.handle()).finally(passed));
      },
    };
    const work = vi.fn(() => "sent");
    const invite = await listen(await create([ruled(), later(slow.timeout, waiting)], [resolverOf(work)]));
    const first = invite();
    await until(() => gates.length === 1);
    slow.expire();
    expect(await first).toBe("Request Timeout");

    const retry = invite();
    await until(() => gates.length === 2);
    for (const open of gates) open();
    await until(() => passed.mock.calls.length === 2);
    expect([await retry, work.mock.calls.length]).toEqual(["sent", 1]);
  });

  test("that answers with a value of its own does not make that the result", async () => {
    const slow = slowApp();
    const fallback = { intercept: (_execution, next) => next.handle().pipe(catchError(() => of("later"))) };
    const invite = await listen(
      await create([ruled(), later(fallback, slow.timeout)], [resolverOf(slow.work)]),
    );
    expect(await slow.timedOut(invite)).toBe("later");
    slow.runs[0].resolve("sent");
    expect(await onceEnded(invite)).toBe("sent");
  });
});

describe("DedupeService", () => {
  const run = (dedupe, work = () => "by the job", field = "Mutation.invite") =>
    dedupe.run(field, { email: "a" }, { caller: "ada" }, work);
  const resolver = () => resolverOf(() => "by the resolver");

  test("makes a job that comes before the start wait for it", async () => {
    const app = await create([ruled()], [resolver()]);
    const dedupe = app.get(DedupeService);
    const [job, inspected] = [run(dedupe), dedupe.inspect("Mutation.invite", { email: "b" })];
    const mistaken = expect(run(dedupe, () => "", "Mutation.invte")).rejects.toThrow(
      'Did you mean "Mutation.invite"?',
    );
    const invite = await listen(app);
    expect([await job, await invite(), await inspected]).toMatchObject([
      "by the job",
      "by the job",
      [{ state: "free" }],
    ]);
    await mistaken;
  });

  test.each(["onModuleInit", "onApplicationBootstrap"])(
    "can be awaited in %s, once the schema is built",
    async (hook) => {
      const seed = {
        provide: "seed",
        inject: [DedupeService],
        useFactory: (dedupe) => ({ [hook]: () => run(dedupe) }),
      };
      expect(await (await listen(await create([ruled()], [resolver(), seed])))()).toBe("by the job");
    },
  );

  test("can be awaited in a global module's bootstrap, which comes before its own", async () => {
    const useFactory = (dedupe) => ({ onApplicationBootstrap: () => run(dedupe) });
    @Global()
    @Module({ providers: [{ provide: "seed", inject: [DedupeService], useFactory }] })
    class Seeds {}
    expect(await (await listen(await create([Seeds, ruled()], [resolver()])))()).toBe("by the job");
  });

  test("gives a retryable rejection if the start does not come", async () => {
    const app = await create([ruled()], [resolver()]);
    vi.useFakeTimers({ toFake: ["setTimeout", "performance"] });
    onTestFinished(() => void vi.useRealTimers());
    const work = vi.fn();
    const job = run(app.get(DedupeService), work).catch((error) => error.extensions);
    await vi.advanceTimersByTimeAsync(10_000);
    expect([await job, work.mock.calls]).toMatchObject([{ code: "DEDUPE_UNAVAILABLE", retryable: true }, []]);
  });
});
