import { type Answer, hasSucceeded, isRefusedForGood, responseOf } from "./answers.js";
import { bodyOf } from "./bodies.js";
import { sendClick } from "./click.js";
import { isEmpty, normalize } from "./json.js";
import { groupName, type Id, intentKey, isId, nameForIntent, nameForVariables } from "./key-format.js";
import { findOperation, type Operation } from "./operations.js";
import { checkedOptions, fail, type IdempotentFetchOptions } from "./options.js";
import { SharedCalls } from "./shared-calls.js";
import { KEY_LIFE_MS, StoredKeys } from "./stored-keys.js";
import { type FetchInput, headersOf, KEY_HEADER, requestIn, Transport, urlOf } from "./transport.js";
import { abortReason } from "./within.js";

export type IdempotentFetch = typeof fetch & {
  /** Ends the user's stored keys that have had a final answer, so that the same request makes a new write. */
  reset(): void;
};

/** One intended write. */
interface Write {
  user: Id;
  operation: string;
  intent: Id | undefined;
  /** In order, and less the ignored ones. */
  variables: unknown;
}

/** Makes a `fetch` for a GraphQL client. Make it once, and share it. */
export function idempotentFetch<Data = Record<string, unknown>, Variables = Record<string, unknown>>(
  given: IdempotentFetchOptions<Data, Variables>,
): IdempotentFetch {
  const options = checkedOptions(given);
  const transport = new Transport(options.fetch);
  const keys = new StoredKeys(options.storage);
  const clicks = new SharedCalls<Answer>();

  async function wrapper(input: FetchInput, init?: RequestInit): Promise<Response> {
    const forwarded = transport.forwardIfOwn(input, init);
    if (forwarded) return forwarded;

    const request = requestIn(input);
    const url = urlOf(input);
    const reading = bodyOf(input, init);
    const body = reading instanceof Promise ? await reading : reading;
    const method = init?.method ?? request?.method ?? "GET";
    const operation = findOperation(options.operations, { url, method, body });
    if (!operation) return transport.send(input, init);

    const write = writeOf(operation);
    const callerSignal = init?.signal ?? request?.signal;
    if (callerSignal?.aborted) throw abortReason(callerSignal);
    const clickId = JSON.stringify([url, write, operation.json.query]);
    const answer = await clicks.join(clickId, callerSignal, (signal) =>
      click(write, input, { ...init, body: init?.body ?? body }, signal),
    );
    return responseOf(answer);
  }

  function writeOf({ name, json }: Operation): Write {
    const user = options.user();
    if (!isId(user)) fail(`${name} needs a user, and user() gave no string or number`);
    const variables = normalize(json.variables ?? {}, options.ignore);
    const intent = options.intent?.((json.variables ?? {}) as Variables, name);
    if (intent !== undefined && !isId(intent))
      fail(`intent() must give ${name} a string that is not empty, a number or undefined`);
    if (intent === undefined && isEmpty(variables))
      fail(
        `${name} has no variables that tell one write from the next. Give it an id with the option intent`,
      );
    return { user, operation: name, intent, variables };
  }

  async function click(
    write: Write,
    input: FetchInput,
    init: RequestInit,
    signal: AbortSignal,
  ): Promise<Answer> {
    const { user, operation, intent } = write;
    const headers = headersOf(input, init);
    const group = groupName(user, operation);
    const name = nameForVariables(group, write.variables);
    const { key, sentAt } =
      intent === undefined
        ? await keys.take(name)
        : (keys.inherit(name, nameForIntent(group, intent)) ?? {
            key: intentKey(user, operation, intent),
            sentAt: Date.now(),
          });
    if (options.user() !== user) fail(`the user changed before ${operation} was sent`);

    const answer = await sendClick({
      key,
      signal,
      tries: options.tries,
      timeoutMs: options.timeoutMs,
      maySendAt: (time) => options.user() === user && time < sentAt + KEY_LIFE_MS,
      send(sentKey, signal) {
        const withKey = new Headers(headers);
        withKey.set(KEY_HEADER, sentKey);
        return transport.send(input, { ...init, headers: withKey, signal }, sentKey);
      },
    });

    const succeeded = hasSucceeded(answer) && !options.isPending?.(answer.result as { data: Data });
    if (succeeded || isRefusedForGood(answer)) {
      const isCurrent = keys.markAnswered(name, key, options.keepMs);
      // A late answer to a key that has ended must not end the keys that came after it.
      if (isCurrent && succeeded) keys.endAnswered(group, name);
    }
    return answer;
  }

  function reset(): void {
    const user = options.user();
    if (isId(user)) for (const operation of options.operations) keys.endAnswered(groupName(user, operation));
  }

  return Object.assign(wrapper, { reset });
}
