// The tries of one click. A click may run a resolver that has failed before; its automatic retries never do.
//
// A resolver that fails may have written first. So the server remembers the failure, under the whole text of the
// key that was sent, and answers that text with EARLIER_CALL_FAILED. If a click's first try gets this answer, the failure
// was another click's, and this one goes on under a text of its own. If a later try gets it, the failure may be its own.
// The idempotency key inside the text never changes: the database may have committed it, and a new one would write again.
import { type Answer, hasCode, isKeyTooLong, readAnswer, retryAfterMs } from "./answers.js";
import { clickKey, remembersFailure } from "./key-format.js";
import { within } from "./within.js";

export interface Click {
  key: string;
  send(key: string, signal: AbortSignal): Promise<Response>;
  signal: AbortSignal;
  tries: number;
  timeoutMs: number;
  /** Whether the request may be sent again at that time. */
  maySendAt(time: number): boolean;
}

type Outcome = { kind: "lost"; error: unknown } | { kind: "answered"; answer: Answer };

const FIRST_DELAY_MS = 250;
const LONGEST_BACK_OFF_MS = 8000;
/** If the server asks for a longer wait, the caller gets its response, and can tell the user. */
const LONGEST_WAIT_MS = 30_000;
/** The server remembers a failure for 10 minutes. The rest is for a try that is slow to arrive. */
const RETRY_PERIOD_MS = 5 * 60_000;

/** Gives the last answer, or throws the last try's error. */
export async function sendClick(click: Click): Promise<Answer> {
  const retriesEndAt = Date.now() + RETRY_PERIOD_MS;
  const maySendAt = (time: number): boolean => time < retriesEndAt && click.maySendAt(time);
  // Under a key from a 0.3 page the server forgets a failure, so a retry could repeat its write.
  const tries = remembersFailure(click.key) ? click.tries : 1;

  const first = await tryOnce(click);
  const followsFailure = first.kind === "answered" && hasCode(first.answer, ["EARLIER_CALL_FAILED"]);
  if (!followsFailure || !maySendAt(Date.now())) return retry({ ...click, tries, maySendAt }, first);

  const again = { ...click, maySendAt, key: clickKey(click.key) };
  const answer = await retry(again, await tryOnce(again));
  // During a roll-out. That server's BAD_USER_INPUT would tell the caller that nothing was ever written.
  return isKeyTooLong(answer) ? first.answer : answer;
}

/** Repeats a try while its outcome may change. */
async function retry(click: Click, first: Outcome): Promise<Answer> {
  let outcome = first;
  for (let tried = 1; tried < click.tries; tried++) {
    const askedMs = outcome.kind === "lost" ? 0 : retryAfterMs(outcome.answer);
    if (askedMs === undefined || askedMs > LONGEST_WAIT_MS) break;
    const backOffMs =
      Math.min(FIRST_DELAY_MS * 2 ** (tried - 1), LONGEST_BACK_OFF_MS) * (0.5 + Math.random());
    const delayMs = Math.max(askedMs, backOffMs);
    if (!click.maySendAt(Date.now() + delayMs)) break;
    await within(delayMs, click.signal);
    // The user may have signed out meanwhile, or the computer may have slept.
    if (!click.maySendAt(Date.now())) break;
    outcome = await tryOnce(click);
  }
  if (outcome.kind === "lost") throw outcome.error;
  return outcome.answer;
}

/** Sends the request and reads its whole answer. Throws only if the click is aborted. */
async function tryOnce({ key, send, signal, timeoutMs }: Click): Promise<Outcome> {
  const controller = new AbortController();
  try {
    const answer = await within(timeoutMs, signal, async () =>
      readAnswer(await send(key, controller.signal)),
    );
    if (answer) return { kind: "answered", answer };
    throw Object.assign(new Error(`No answer within ${timeoutMs} ms.`), { name: "TimeoutError" });
  } catch (error) {
    controller.abort(error);
    if (signal.aborted) throw error;
    return { kind: "lost", error };
  }
}
