// The entry /client: a `fetch` that gives each intended write one idempotency key, and retries it safely.
// It runs in browsers, so it imports nothing, and uses nothing that a page on plain HTTP lacks.

/** The members of a Web Storage that are used. */
interface WebStorage {
  readonly length: number;
  key(index: number): string | null;
  getItem(name: string): string | null;
  setItem(name: string, value: string): void;
  removeItem(name: string): void;
}

type FetchInput = Parameters<typeof fetch>[0];

export interface IdempotentFetchOptions<Data = Record<string, unknown>> {
  /** The names of the operations to protect. Name only those that create something. */
  operations: readonly string[];
  /** Who is signed in: a user's or a session's id. A protected request with no user is an error. */
  user: () => string | number | null | undefined;
  /** Variables that do not make it another request, as paths such as `"input.clientMutationId"`. */
  ignore?: readonly string[];
  /** Whether an answer with data and no errors is still not final, like a payment that awaits approval. */
  isPending?: (body: { data: Data; extensions?: Record<string, unknown> }) => boolean;
  /** How long a key outlasts its first final answer. The default is 30 seconds. */
  keepMs?: number;
  /** The most times that one call is sent. The default is 6. */
  tries?: number;
  /** How long one try may take, with its body. The default is 8 seconds. */
  timeoutMs?: number;
  /** Where keys are kept. The default is `localStorage`. If it is missing or fails, memory is used. */
  storage?: WebStorage;
  /** Sends each try, and every request that is not protected. The default is the global `fetch`. */
  fetch?: (input: FetchInput, init?: RequestInit) => Promise<Response>;
}

export type IdempotentFetch = typeof fetch & {
  /** Ends the user's keys that have had a final answer, so that the same request makes a new write. */
  reset(): void;
};

/** The server keeps a key for 24 hours by default. After that, a retry would be a new write. */
const KEY_LIFE_MS = 23 * 60 * 60 * 1000;
const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 8000;
const FINAL_CODES: unknown[] = ["DUPLICATE", "IDEMPOTENCY_KEY_MISMATCH"];

/** Makes a `fetch` for a GraphQL client. Make it once, and share it. */
export function idempotentFetch<Data = Record<string, unknown>>(
  options: IdempotentFetchOptions<Data>,
): IdempotentFetch {
  const { operations, user, ignore = [], isPending, keepMs = 30_000, tries = 6, timeoutMs = 8000 } = options;
  const isName = (name: unknown): boolean => typeof name === "string" && /^\w+$/.test(name);
  if (!Array.isArray(operations) || !operations.every(isName)) fail("operations must be a list of names");
  if (typeof user !== "function") fail("user must be a function");
  if (!Array.isArray(ignore)) fail("ignore must be a list of paths");
  if (!(Number.isInteger(tries) && tries > 0)) fail("tries must be a whole number above 0");
  if (!isDuration(keepMs)) fail("keepMs must be from 0 to 23 hours");
  if (!isDuration(timeoutMs) || !timeoutMs) fail("timeoutMs must be above 0, and at most 23 hours");

  const keys = new Keys(() => options.storage ?? (globalThis as Browser).localStorage);
  // The global is read at each call, so that mocks and tracers apply, unless it has been set to this wrapper.
  const originalFetch = globalThis.fetch;
  const send: NonNullable<typeof options.fetch> = (input, init) =>
    (options.fetch ?? (fetch === wrapper ? originalFetch : fetch))(input, init);

  async function wrapper(input: FetchInput, init?: RequestInit): Promise<Response> {
    const request = typeof input === "object" && "clone" in input ? input : undefined;
    const body = init?.body ?? (request && (await bodyOf(request)));
    const operation = await findOperation(operations, request?.url ?? `${input}`, body);
    if (!operation) return send(input, init);

    const userId = user();
    if (!isId(userId)) fail(`${operation.name} needs a user, and user() gave no string or number`);
    const signal = init?.signal ?? request?.signal;
    if (signal?.aborted) throw signal.reason;
    const group = groupOf(userId, operation.name);
    const name = group + digest(normalize(operation.variables ?? {}, ignore));
    const { key, sentAt } = await keys.take(name);
    if (user() !== userId) fail(`the user changed before ${operation.name} was sent`);

    const headers = new Headers(init?.headers ?? request?.headers);
    headers.set("Idempotency-Key", key);
    const sendTry = (signal: AbortSignal): Promise<Response> =>
      send(input, { ...init, body, headers, signal });
    const outcome = await withRetries(() => tryOnce(sendTry, timeoutMs, signal), {
      tries,
      signal,
      mayRetryAt: (time) => user() === userId && time < sentAt + KEY_LIFE_MS,
    });
    if (outcome.kind === "failed") throw outcome.error;

    const { response, result, errors } = outcome;
    if (retryAfterMs(outcome) === undefined) {
      const succeeded = !!result?.data && !errors.length && !isPending?.(result as { data: Data });
      const refused = errors.some(({ code }) => FINAL_CODES.includes(code));
      // A late answer to a key that has ended must not end the keys that came after it.
      if ((succeeded || refused) && keys.markAnswered(name, key, keepMs) && succeeded) {
        keys.endAnswered(group, name);
      }
    }
    return response;
  }

  function reset(): void {
    const userId = user();
    if (isId(userId)) for (const operation of operations) keys.endAnswered(groupOf(userId, operation));
  }

  return Object.assign(wrapper, { reset });
}

function fail(reason: string): never {
  throw new TypeError(`idempotentFetch: ${reason}.`);
}

const isDuration = (ms: number): boolean => Number.isFinite(ms) && ms >= 0 && ms <= KEY_LIFE_MS;

const isId = (id: unknown): id is string | number => (typeof id === "string" ? !!id : Number.isFinite(id));

function parseJson(text: unknown): unknown {
  try {
    return JSON.parse(text as string);
  } catch {
    return undefined;
  }
}

// ---- Which operation a request holds

interface GraphQLRequest {
  operationName?: unknown;
  query?: unknown;
  variables?: unknown;
}

const STRINGS_COMMENTS_AND_COMMAS = /"""(?:\\"""|[\s\S])*?"""|"(?:\\.|[^"\\])*"|#.*|,/g;
const OPERATION_NAMES = /(?:^|\})\s*(?:mutation|query)\s+(\w+)/g;

function namesIn(request: GraphQLRequest | null | undefined): unknown[] {
  if (request?.operationName) return [request.operationName];
  const query = String(request?.query).replace(STRINGS_COMMENTS_AND_COMMAS, " ");
  return Array.from(query.matchAll(OPERATION_NAMES), ([, name]) => name);
}

async function bodyOf(request: Request): Promise<RequestInit["body"]> {
  const isForm = /form-/.test(request.headers.get("content-type") ?? "");
  return request.clone()[isForm ? "formData" : "text"]();
}

/** Finds one of `names` in a request. Throws if it is there in a form that one key cannot protect. */
async function findOperation(
  names: readonly string[],
  url: string,
  body: RequestInit["body"],
): Promise<{ name: string; variables: unknown } | undefined> {
  const find = (requests: unknown[]): string | undefined => {
    const found = (requests as GraphQLRequest[]).flatMap(namesIn);
    return names.find((name) => found.includes(name));
  };
  const isBytes = body instanceof Blob || body instanceof ArrayBuffer || ArrayBuffer.isView(body);
  const text = isBytes ? await new Response(body).text() : body;
  const json = parseJson(text) as GraphQLRequest | undefined;
  const name = find([json]);
  if (name) return { name, variables: json?.variables };

  const fields = (body as FormData | undefined)?.get
    ? (body as FormData)
    : new URLSearchParams(url.split("?")[1]);
  const batchOrUpload = [json ?? { query: text }, parseJson(fields.get("operations"))].flat();
  const other = find([
    ...batchOrUpload,
    { operationName: fields.get("operationName"), query: fields.get("query") },
  ]);
  if (other) fail(`${other} must be sent alone in a JSON body, not in a batch, a form or a URL`);
  return undefined;
}

/** Sorts the members of objects, and drops the ignored ones. A path reaches into every item of a list. */
function normalize(value: unknown, ignore: readonly string[], path = ""): unknown {
  if (Array.isArray(value)) return value.map((item) => normalize(item, ignore, path));
  if (!value || typeof value !== "object") return value;
  return Object.fromEntries(
    Object.entries(value)
      .filter(([name]) => !ignore.includes(path + name))
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([name, member]) => [name, normalize(member, ignore, `${path}${name}.`)]),
  );
}

/** 64-bit FNV-1a, since plain HTTP has no `crypto.subtle`. It only names a key; the server compares the arguments. */
function digest(value: unknown): string {
  let hash = BigInt("0xcbf29ce484222325");
  const prime = BigInt("0x100000001b3");
  for (const byte of new TextEncoder().encode(JSON.stringify(value))) {
    hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * prime);
  }
  return hash.toString(36);
}

// ---- The keys

/** A stored format: after a deploy, a page reads what the page before it wrote. */
interface Entry {
  key: string;
  sentAt: number;
  endsAt: number;
  answered: boolean;
}

interface Browser {
  localStorage?: WebStorage;
  navigator?: { locks?: { request(name: string, hold: () => unknown): Promise<unknown> } };
}

const PREFIX = "graphql-dedupe:";
const LOCK_HOLD_MS = 200;
const LOCK_TIMEOUT_MS = 2000;

/** The start of the names of one user's keys for one operation. */
const groupOf = (userId: string | number, operation: string): string =>
  `${PREFIX}${digest([`${userId}`, operation])}:`;

/** Each key is an item of its own, so that a tab that writes one cannot undo another tab's write. */
class Keys {
  readonly #storage: () => WebStorage | undefined;
  /** What was last read or written, for when the storage cannot be read. */
  #known = new Map<string, Entry>();
  /** What the storage refused to take. */
  readonly #unsaved = new Map<string, Entry>();

  /** `storage` is a function because a browser that blocks storage throws when it is merely named. */
  constructor(storage: () => WebStorage | undefined) {
    this.#storage = storage;
  }

  /** The key of that name, which is made if there is none. */
  async take(name: string): Promise<Entry> {
    if (!this.#read().has(name)) await lockBriefly(name);
    let entry = this.#read().get(name);
    if (!entry) {
      const bytes = crypto.getRandomValues(new Uint8Array(16));
      const key = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
      const sentAt = Date.now();
      entry = { key, sentAt, endsAt: sentAt + KEY_LIFE_MS, answered: false };
      this.#write(name, entry);
    }
    return entry;
  }

  /** Starts the key's last `keepMs`, at its first final answer. Returns false if the key has already ended. */
  markAnswered(name: string, key: string, keepMs: number): boolean {
    const entry = this.#read().get(name);
    if (entry?.key !== key) return false;
    if (!entry.answered) this.#write(name, { ...entry, endsAt: Date.now() + keepMs, answered: true });
    return true;
  }

  endAnswered(group: string, except?: string): void {
    for (const [name, { answered }] of this.#read()) {
      if (answered && name.startsWith(group) && name !== except) this.#write(name);
    }
  }

  /** All live keys. Those that have ended, or cannot be understood, are deleted. */
  #read(): Map<string, Entry> {
    try {
      const storage = this.#storage() as WebStorage;
      const names = Array.from({ length: storage.length }, (_, index) => storage.key(index) ?? "");
      const stored = names
        .filter((name) => name.startsWith(PREFIX))
        .map((name) => [name, parseJson(storage.getItem(name)) as Entry] as const);
      this.#known = new Map([...stored, ...this.#unsaved]);
    } catch {
      // The storage is missing or blocked.
    }
    for (const [name, entry] of this.#known)
      if (!(entry?.key && entry.endsAt > Date.now())) this.#write(name);
    return this.#known;
  }

  /** Without an entry, deletes. */
  #write(name: string, entry?: Entry): void {
    this.#unsaved.delete(name);
    if (entry) this.#known.set(name, entry);
    else this.#known.delete(name);
    try {
      const storage = this.#storage() as WebStorage;
      if (entry) storage.setItem(name, JSON.stringify(entry));
      else storage.removeItem(name);
    } catch {
      if (entry) this.#unsaved.set(name, entry);
    }
  }
}

/**
 * Resolves once this tab alone may make the key of that name. The lock is released by a timer, because a write
 * to `localStorage` reaches other tabs later than a lock does. Where locks are missing, refused or stuck,
 * the request goes on without one.
 */
async function lockBriefly(name: string): Promise<void> {
  const locks = (globalThis as Browser).navigator?.locks;
  if (!locks) return;
  const granted = new Promise<void>((resolve) => {
    const hold = (): Promise<unknown> => {
      resolve();
      return within(LOCK_HOLD_MS);
    };
    locks.request(name, hold).catch(() => resolve());
  });
  await within(LOCK_TIMEOUT_MS, undefined, () => granted);
}

// ---- Tries

interface ErrorExtensions {
  code?: unknown;
  retryable?: unknown;
  retryAfterMs?: unknown;
}

interface Result {
  data?: unknown;
  errors?: ({ extensions?: ErrorExtensions } | null)[];
}

type Outcome =
  | { kind: "failed"; error: unknown }
  | { kind: "answered"; response: Response; result: Result | undefined; errors: ErrorExtensions[] };

type CallerSignal = AbortSignal | null | undefined;

/** Repeats a try while its outcome may change, and gives the last outcome. */
async function withRetries(
  sendTry: () => Promise<Outcome>,
  limits: { tries: number; signal: CallerSignal; mayRetryAt(time: number): boolean },
): Promise<Outcome> {
  for (let tried = 1; ; tried++) {
    const outcome = await sendTry();
    const askedMs = retryAfterMs(outcome);
    if (askedMs === undefined || tried === limits.tries) return outcome;
    const backOffMs = Math.min(FIRST_DELAY_MS * 2 ** (tried - 1), LONGEST_DELAY_MS) * (0.5 + Math.random());
    const delayMs = Math.max(askedMs, backOffMs);
    if (!limits.mayRetryAt(Date.now() + delayMs)) return outcome;
    await within(delayMs, limits.signal);
    // The user may have signed out meanwhile, or the computer may have slept for a day.
    if (!limits.mayRetryAt(Date.now())) return outcome;
  }
}

/** Sends the request and reads its whole answer. Throws only if the caller aborts. */
async function tryOnce(
  send: (signal: AbortSignal) => Promise<Response>,
  timeoutMs: number,
  signal: CallerSignal,
): Promise<Outcome> {
  const controller = new AbortController();
  async function exchange(): Promise<Outcome> {
    const original = await send(controller.signal);
    // The caller gets the clone. On Node 20, collecting a clone cancels the unread body of its original.
    const response = original.clone();
    const result = parseJson(await original.text()) as Result | undefined;
    const errors = [result?.errors ?? []].flat().map((error) => error?.extensions ?? {});
    return { kind: "answered", response, result, errors };
  }
  try {
    const outcome = await within(timeoutMs, signal, exchange);
    if (outcome) return outcome;
    throw Object.assign(new Error(`No answer within ${timeoutMs} ms.`), { name: "TimeoutError" });
  } catch (error) {
    controller.abort(error);
    if (signal?.aborted) throw error;
    return { kind: "failed", error };
  }
}

/** The least time to wait before the next try, or undefined if another try would not help. */
function retryAfterMs(outcome: Outcome): number | undefined {
  if (outcome.kind === "failed") return 0;
  const { status, headers } = outcome.response;
  const retryable = outcome.errors.filter((error) => error.retryable === true);
  if (status !== 429 && status < 500 && !retryable.length) return undefined;
  const header = headers.get("Retry-After") ?? "0";
  const headerMs = /^[\d.]+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Math.max(headerMs || 0, ...retryable.map((error) => Number(error.retryAfterMs) || 0));
}

/**
 * Settles as `work` does, or gives undefined after `ms`, or rejects when `signal` aborts.
 * It uses a plain timer: on Node 20, an `AbortSignal.timeout` inside `AbortSignal.any` can be collected unfired.
 */
function within<T>(ms: number, signal?: CallerSignal, work?: () => Promise<T>): Promise<T | undefined> {
  let timer: ReturnType<typeof setTimeout>;
  let abort: () => void;
  return new Promise<T | undefined>((resolve, reject) => {
    abort = () => reject(signal?.reason);
    if (signal?.aborted) return abort();
    signal?.addEventListener("abort", abort);
    timer = setTimeout(() => resolve(undefined), ms);
    work?.().then(resolve, reject);
  }).finally(() => {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  });
}
