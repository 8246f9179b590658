import { KEY_LIFE_MS, type WebStorage } from "./stored-keys.js";
import type { Send } from "./transport.js";

export interface IdempotentFetchOptions<Data = Record<string, unknown>, Variables = Record<string, unknown>> {
  /** The names of the operations to protect. Name only those that create something. */
  operations: readonly string[];
  /** Who is signed in: a user's or a session's id. A protected request with no user is an error. */
  user: () => string | number | null | undefined;
  /**
   * An id that is new for each intended write, such as a cart's id and version. The key is then made from the user,
   * the operation and this id alone. Give `undefined` for an operation that has none.
   */
  intent?: (variables: Variables, operationName: string) => string | number | undefined;
  /** Variables that do not make it another request, as paths such as `"input.clientMutationId"`. */
  ignore?: readonly string[];
  /** Whether an answer with data is still not final, like a payment that awaits approval. */
  isPending?: (body: { data: Data; extensions?: Record<string, unknown> }) => boolean;
  /** How long a stored key outlasts its first final answer. The default is 30 seconds. */
  keepMs?: number;
  /** The most tries of one call. The default is 6. */
  tries?: number;
  /** How long one try may take, with its body. The default is 8 seconds. */
  timeoutMs?: number;
  /** Where keys are kept. The default is `localStorage`. If it is missing or throws, memory is used. */
  storage?: WebStorage;
  /** Sends each try, and every request that is not protected. The default is the global `fetch`. */
  fetch?: Send;
}

type Defaulted = "ignore" | "keepMs" | "tries" | "timeoutMs";

export function fail(reason: string): never {
  throw new TypeError(`idempotentFetch: ${reason}.`);
}

const isName = (name: unknown): boolean => typeof name === "string" && /^\w+$/.test(name);

const isDuration = (ms: number): boolean => Number.isFinite(ms) && ms >= 0 && ms <= KEY_LIFE_MS;

/** Reads no member, since a blocked storage may throw, and memory then takes its place. */
const missingFrom = (storage: unknown): string[] =>
  ["length", "key", "getItem", "setItem", "removeItem"].filter((member) => !(member in Object(storage)));

/** Adds the defaults. Throws for an option that cannot work. */
export function checkedOptions<Data, Variables>(
  options: IdempotentFetchOptions<Data, Variables>,
): IdempotentFetchOptions<Data, Variables> & Required<Pick<IdempotentFetchOptions, Defaulted>> {
  const { operations, user, intent, storage } = options;
  const { ignore = [], keepMs = 30_000, tries = 6, timeoutMs = 8000 } = options;
  if (!Array.isArray(operations) || !operations.every(isName)) fail("operations must be a list of names");
  if (typeof user !== "function") fail("user must be a function");
  if (intent !== undefined && typeof intent !== "function") fail("intent must be a function");
  if (!Array.isArray(ignore)) fail("ignore must be a list of paths");
  if (!(Number.isInteger(tries) && tries > 0)) fail("tries must be a whole number above 0");
  if (!isDuration(keepMs)) fail("keepMs must be from 0 to 23 hours");
  if (!isDuration(timeoutMs) || !timeoutMs) fail("timeoutMs must be above 0, and at most 23 hours");
  const missing = storage ? missingFrom(storage) : [];
  if (missing.length > 0) fail(`storage must be a Web Storage, but lacks ${missing.join(", ")}`);
  return { ...options, ignore, keepMs, tries, timeoutMs };
}
