import { ignore } from "../../promises.js";
import { withDeadline } from "../deadline.js";

type Row = Readonly<Record<string, string>>;

/** A `pg.Client`, by its shape, since this library does not depend on pg. */
interface Client {
  connect(): Promise<unknown>;
  query(config: { text: string; values: unknown[]; types: typeof AS_TEXT }): Promise<{ rows?: Row[] }>;
  end(): Promise<unknown>;
  on(event: "error", listener: () => void): unknown;
  /** Absent under pg-native. */
  unref?(): void;
}

/** The members of a `pg.Pool` with which it makes its own clients. */
export interface Pool {
  readonly ending: boolean;
  readonly Client: new (options: object) => Client;
  readonly options: {
    readonly password?: unknown;
    readonly connectionTimeoutMillis?: number;
    readonly onConnect?: (client: Client) => unknown;
  };
}

/** The app's own type parsers must not touch our replies. */
const AS_TEXT = { getTypeParser: () => String };

/** Longer than an operation waits, so that a slow handshake or a database that is waking up is not started over. */
const CONNECT_TIMEOUT_MS = 10_000;

/**
 * The sweep uses the connection at least once a minute. After a longer silence the process was frozen, as a
 * serverless one is between calls, and a gateway may have dropped the connection without a word.
 */
const MAX_IDLE_MS = 120_000;

/** The SQLSTATE of an error that PostgreSQL, or a pooler, sent. A socket's errors have none. */
export function sqlStateOf(error: unknown): string | undefined {
  const { severity, code } = (error ?? {}) as { severity?: string; code?: string };
  return severity === undefined ? undefined : code;
}

/**
 * Whether a new connection may do better: this one is silent or broken (class 08), its server is shutting down
 * (57P), or that server is no longer the primary (25006).
 */
const isConnectionAtFault = (error: unknown): boolean => /^(08|57P|25006)/.test(sqlStateOf(error) ?? "08");

/** One connection with a pool's settings, outside the pool. It opens on demand, and takes one query at a time. */
export class Connection {
  readonly #pool: Pool;
  readonly #silenceMs: number;
  #client: Client | undefined;
  /** On the wall clock, since the monotonic one may stand still in a frozen process. */
  #usedAt = 0;

  /** A connection that leaves a query unanswered for `silenceMs` is taken for half-open, and closed. */
  constructor(pool: Pool, silenceMs: number) {
    this.#pool = pool;
    this.#silenceMs = silenceMs;
  }

  /** The query must be safe to run twice: if an open connection turns out to be lost, it is sent on a new one. */
  async query(text: string, values: unknown[] = []): Promise<Row | undefined> {
    if (Date.now() - this.#usedAt > MAX_IDLE_MS) this.close();
    this.#usedAt = Date.now();
    if (this.#client) {
      try {
        return await this.#queryOn(this.#client, text, values);
      } catch (error) {
        if (!isConnectionAtFault(error)) throw error;
      }
    }
    this.#client = await this.#connect();
    return this.#queryOn(this.#client, text, values);
  }

  close(): void {
    if (this.#client) this.#discard(this.#client);
  }

  async #queryOn(client: Client, text: string, values: unknown[]): Promise<Row | undefined> {
    try {
      const { rows } = await this.#unlessSilent(client.query({ text, values, types: AS_TEXT }));
      return rows?.[0];
    } catch (error) {
      if (isConnectionAtFault(error)) this.#discard(client);
      throw error;
    }
  }

  async #connect(): Promise<Client> {
    const { Client, options } = this.#pool;
    const client = new Client({
      ...options,
      // The pool hides it from a spread.
      password: options.password,
      connectionTimeoutMillis: options.connectionTimeoutMillis || CONNECT_TIMEOUT_MS,
      // In pipeline mode, `end` would wait for the answer that a half-open connection never gives.
      pipeline: false,
    });
    // Without a listener, the loss of an idle connection would crash the process.
    client.on("error", () => this.#discard(client));
    try {
      await client.connect();
      // An operation keeps the process alive by its deadline's timer.
      client.unref?.();
      await this.#unlessSilent(Promise.resolve(options.onConnect?.(client)));
      return client;
    } catch (error) {
      this.#discard(client);
      throw error;
    }
  }

  #unlessSilent<T>(answer: Promise<T>): Promise<T> {
    return withDeadline(answer, { server: "PostgreSQL", timeoutMs: this.#silenceMs, ref: false });
  }

  #discard(client: Client): void {
    if (this.#client === client) this.#client = undefined;
    client.end().catch(ignore);
  }
}
