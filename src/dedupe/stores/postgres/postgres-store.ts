import { checkOptions, integer } from "../../options.js";
import {
  type Acquisition,
  freeing,
  GRANTED,
  type Hold,
  type KeyRecord,
  type KeySet,
  type Owners,
  type Records,
  type Retention,
  type Store,
  type TimedRecord,
} from "../store.js";
import { type Operation, type Request, reading } from "./batch.js";
import { Batcher } from "./batcher.js";
import type { Pool } from "./connection.js";
import { Poller } from "./poller.js";
import { A_SCHEMA, DEFAULT_SCHEMA } from "./sql.js";
import { Sweeper } from "./sweeper.js";

export interface PostgresStoreOptions {
  /** Where the store's table is. Stores in different schemas share no keys. Default "dedupe". */
  schema?: string | undefined;
  /** How long an operation waits for PostgreSQL. Default 1000. */
  timeoutMs?: number | undefined;
}

const isHeld = (record: KeyRecord | undefined, { owner }: Hold): boolean =>
  record?.state === "running" && record.owner === owner;

function leasing(action: "acquire" | "renew", { keys, owner, fingerprint, leaseMs }: Hold): Operation {
  return keys.digests.map((digest) => ({ action, digest, owner, fingerprint, ttl_ms: leaseMs }));
}

function settling({ keys, owner, fingerprint }: Hold, retentions: readonly Retention[]): Operation {
  return keys.digests.map((digest, index): Request => {
    const { ttlMs = 0, result, inLedger } = retentions[index] ?? {};
    if (ttlMs === 0) return { action: "release", digest, owner };
    const encoded = result === undefined ? undefined : Buffer.from(result).toString("base64");
    return {
      action: "keep",
      digest,
      owner,
      fingerprint,
      ttl_ms: ttlMs,
      result: encoded,
      in_ledger: inLedger,
    };
  });
}

/** The procedure in sql.ts changes the records. Each answer follows from what it found there before. */
class PostgresStore implements Store {
  readonly outlivesProcess = true;
  readonly #pool: Pool;
  readonly #batcher: Batcher;
  readonly #poller = new Poller((digests) => this.#batcher.run(digests.map(reading)));
  readonly #sweeper = new Sweeper((limit) => this.#sweep(limit));
  /** How many calls of `open` have not ended. */
  #users = 0;

  constructor(pool: Pool, { schema = DEFAULT_SCHEMA, timeoutMs = 1000 }: PostgresStoreOptions) {
    this.#pool = pool;
    this.#batcher = new Batcher(pool, { schema, timeoutMs, staysConnected: () => this.#isInUse() });
  }

  open(): () => void {
    this.#users++;
    return () => {
      if (--this.#users === 0) this.#close();
    };
  }

  async acquire(hold: Hold): Promise<Acquisition> {
    this.#sweeper.wake();
    const found = await this.#batcher.run(leasing("acquire", hold), () => settling(hold, freeing(hold.keys)));
    const records = found.map((record) => (isHeld(record, hold) ? undefined : record));
    return records.some(Boolean) ? { granted: false, records } : GRANTED;
  }

  async renew(hold: Hold): Promise<boolean> {
    const found = await this.#batcher.run(leasing("renew", hold));
    return found.every((record) => isHeld(record, hold));
  }

  async settle(hold: Hold, retentions: readonly Retention[]): Promise<boolean> {
    this.#sweeper.wake();
    const found = await this.#batcher.run(settling(hold, retentions));
    return found.every((record) => record?.owner === hold.owner);
  }

  read({ digests }: KeySet): Promise<Records<TimedRecord>> {
    return this.#batcher.run(digests.map(reading));
  }

  async forget({ digests }: KeySet, owners?: Owners): Promise<void> {
    const requests = digests.map(
      (digest, index): Request => ({ action: "forget", digest, owner: owners?.[index] }),
    );
    await this.#batcher.run(owners ? requests.filter(({ owner }) => owner !== undefined) : requests);
  }

  watch(_keys: KeySet, digest: string, listener: () => void): () => void {
    return this.#poller.watch(digest, listener);
  }

  /** Someone who has ended the pool is done with the database, even without `dedupe.close()`. */
  #isInUse(): boolean {
    return this.#users > 0 && !this.#pool.ending;
  }

  async #sweep(limit: number): Promise<number> {
    if (this.#isInUse()) return this.#batcher.sweep(limit);
    this.#close();
    return 0;
  }

  #close(): void {
    this.#sweeper.stop();
    this.#batcher.close();
  }
}

function isPool(value: unknown): value is Pool {
  const { Client, options } = (value ?? {}) as Partial<Pool>;
  return typeof Client === "function" && typeof options === "object";
}

/**
 * A store in the database of a `pg.Pool`. It takes only the pool's settings, and opens one connection of its
 * own, which `dedupe.close()` closes.
 */
export function postgresStore(
  pool: { readonly totalCount: number },
  options: PostgresStoreOptions = {},
): Store {
  if (!isPool(pool)) {
    throw new TypeError(
      "postgresStore: pass a pg.Pool, such as new pg.Pool({ connectionString }). One that is made only for this opens no connection.",
    );
  }
  if (typeof options !== "object" || options === null) {
    throw new TypeError("postgresStore: the options must be an object.");
  }
  checkOptions("postgresStore", options, { schema: A_SCHEMA, timeoutMs: integer(1) });
  return new PostgresStore(pool, options);
}
