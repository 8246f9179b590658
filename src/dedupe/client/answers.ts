// What a response says: whether to try again, and whether the write has had its final answer.
import { isObject, parseJson } from "./json.js";

interface GraphQLError {
  message?: unknown;
  path?: unknown;
  extensions?: { code?: unknown; retryable?: unknown; retryAfterMs?: unknown } | null;
}

/** A response whose body has been read. */
export interface Answer {
  response: Response;
  text: string;
  /** Undefined if the body is not a JSON object. */
  result: Record<string, unknown> | undefined;
  errors: GraphQLError[];
}

/** After these, no repeat under the key can write. */
const FINAL_CODES = ["DUPLICATE", "IDEMPOTENCY_KEY_MISMATCH", "ATTEMPT_UNDONE"];
/** The rest of the server's rejections. */
const OTHER_CODES = [
  "DUPLICATE_IN_PROGRESS",
  "DEDUPE_UNAVAILABLE",
  "EARLIER_CALL_FAILED",
  "IDEMPOTENCY_KEY_REQUIRED",
  "ATTEMPT_UNFINISHED",
  "CALLER_REQUIRED",
  "BAD_USER_INPUT",
];

export async function readAnswer(response: Response): Promise<Answer> {
  const text = await response.text();
  const json = parseJson(text);
  const result = isObject(json) ? json : undefined;
  const errors = [result?.errors ?? []].flat().map((error): GraphQLError => (isObject(error) ? error : {}));
  return { response, text, result, errors };
}

/** An unread copy for a caller. Not `clone`, which in node-fetch stalls until both copies are being read. */
export function responseOf({ response, text }: Answer): Response {
  const { status, statusText, headers, url, redirected, type } = response;
  // An opaque response has the status 0, which cannot be constructed, and no body.
  if (!status) return response;
  const copy = new Response(text || null, { status, headers: [...headers] });
  for (const [name, value] of Object.entries({ statusText, url, redirected, type }))
    Object.defineProperty(copy, name, { value });
  return copy;
}

export const hasCode = ({ errors }: Answer, codes: readonly unknown[]): boolean =>
  errors.some(({ extensions }) => codes.includes(extensions?.code));

const isRetryable = ({ extensions }: GraphQLError): boolean => extensions?.retryable === true;

/** Where the end of a body is the end of its connection, a cut raises no error. */
function isCutOff({ response, text, result }: Answer): boolean {
  const isJson = /json/i.test(response.headers.get("content-type") ?? "") || /^\s*\{/.test(text);
  return response.status === 200 && isJson && !result;
}

function mayPassLater(answer: Answer): boolean {
  const { response, result, errors } = answer;
  if (errors.length > 0 && errors.every(isRetryable)) return true;
  // Some servers send a resolver's error under HTTP 500. A gateway's own errors have no path, and no `data`.
  const hasRun = (!!result && "data" in result) || errors.some(({ path }) => path);
  if (hasRun || errors.some(({ extensions }) => extensions?.retryable === false)) return false;
  return response.status === 429 || response.status >= 500 || isCutOff(answer);
}

/** The least time to wait before the next try, or undefined if there must be none. */
export function retryAfterMs(answer: Answer): number | undefined {
  if (!mayPassLater(answer)) return undefined;
  const header = answer.response.headers.get("Retry-After") ?? "0";
  const headerMs = /^[\d.]+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Math.max(
    headerMs || 0,
    ...answer.errors.map(({ extensions }) => Number(extensions?.retryAfterMs) || 0),
  );
}

/**
 * Whether an error is that of a child field, in a result that was otherwise resolved. A path alone proves nothing,
 * since a mutation in a namespace fails with a long one. So the null that it left must have a sibling that is not null.
 */
function isInsideResult(data: unknown, { path }: GraphQLError): boolean {
  if (!Array.isArray(path)) return false;
  let parent = data as Record<string, unknown>;
  let depth = 0;
  // The error of a non-null field leaves its null further up.
  while (depth < path.length - 1 && isObject(parent[path[depth]]))
    parent = parent[path[depth++]] as typeof parent;
  const isSibling = (name: string): boolean => name !== `${path[depth]}` && name !== "__typename";
  return depth > 0 && Object.entries(parent).some(([name, value]) => isSibling(name) && value !== null);
}

/** Whether the mutation was carried out, though some fields of its result may have failed. */
export function hasSucceeded(answer: Answer): boolean {
  const data = answer.result?.data;
  if (!isObject(data) || hasCode(answer, [...FINAL_CODES, ...OTHER_CODES])) return false;
  return answer.errors.every((error) => isInsideResult(data, error));
}

export const isRefusedForGood = (answer: Answer): boolean =>
  hasCode(answer, FINAL_CODES) && !answer.errors.some(isRetryable);

/** What a 0.3 server says to a click's key. */
export const isKeyTooLong = ({ errors }: Answer): boolean =>
  errors.some(({ message }) => message === "The idempotency key must be a string of 1 to 255 characters.");
