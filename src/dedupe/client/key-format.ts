// The text of keys, and the names under which they are stored. Other releases and other devices make the same ones.

export type Id = string | number;

/** Asks the server to remember a failure under this key, so that a retry does not run the resolver again. */
const ONCE = "once:";
/** One over the longest key of a 0.3 server, which must refuse a click's key, and not take it for a new one. */
const CLICK_KEY_LENGTH = 256;

export const STORAGE_PREFIX = "graphql-dedupe:";

export const isId = (id: unknown): id is Id => (typeof id === "string" ? !!id : Number.isFinite(id));

/** 64-bit FNV-1a, since plain HTTP has no `crypto.subtle`. It only names a key; the server compares the arguments. */
function digest(value: unknown): string {
  let hash = BigInt("0xcbf29ce484222325");
  const prime = BigInt("0x100000001b3");
  for (const byte of new TextEncoder().encode(JSON.stringify(value))) {
    hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * prime);
  }
  return hash.toString(36);
}

function randomId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export const randomKey = (): string => ONCE + randomId();

/** The second digest keeps users apart on a server that treats them all as one caller. */
export const intentKey = (user: Id, operation: string, intent: Id): string =>
  `${ONCE}${digest([`${user}`, operation, `${intent}`])}-${digest([`${user}`, operation])}`;

/** The same idempotency key, with an id that tells the server that this is a new click, and not a retry. */
export const clickKey = (key: string): string => `${key};${randomId()}`.padEnd(CLICK_KEY_LENGTH, "0");

/** False for a key that a 0.3 page stored. */
export const remembersFailure = (key: string): boolean => key.startsWith(ONCE);

/** The start of the names of one user's stored keys for one operation. */
export const groupName = (user: Id, operation: string): string =>
  `${STORAGE_PREFIX}${digest([`${user}`, operation])}:`;

export const nameForVariables = (group: string, variables: unknown): string => group + digest(variables);

export const nameForIntent = (group: string, intent: Id): string => `${group}intent:${digest(`${intent}`)}`;
