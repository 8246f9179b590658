import type { Database, Statement } from "better-sqlite3";
import type { Records, Retention, TimedRecord } from "../stores/store.js";
import { type Book, type Row, type Rows, recordOf } from "./ledger.js";
import { SharedCommit } from "./shared-commit.js";

const READ = "SELECT fingerprint, result, expires_at - ? AS remaining FROM dedupe_claims WHERE digest = ?";
const WRITE = `INSERT OR REPLACE INTO dedupe_claims (digest, fingerprint, result, expires_at, sweep_at)
  VALUES (?, ?, ?, ?, ?)`;
const FORGET = "DELETE FROM dedupe_claims WHERE digest = ?";
const DUE = "SELECT rowid FROM dedupe_claims WHERE sweep_at <= ? LIMIT ?";
const SWEEP = `DELETE FROM dedupe_claims WHERE rowid IN (${DUE})`;

/** The ledger's table on SQLite, whose clock is this machine's. */
export class SqliteBook implements Book {
  readonly commits: SharedCommit;
  readonly #client: Database;
  readonly #statements = new Map<string, Statement<unknown[], Row>>();

  constructor(client: Database) {
    this.commits = new SharedCommit(client);
    this.#client = client;
  }

  readNow(digests: readonly string[]): Records<TimedRecord> {
    const now = Date.now();
    return digests.map((digest) => recordOf(this.#prepared(READ).get(now, digest)));
  }

  writeNow({ digests, fingerprint, graceMs }: Rows, retentions: readonly Retention[]): void {
    const now = Date.now();
    for (const [index, { ttlMs, result }] of retentions.entries()) {
      if (ttlMs === 0) continue;
      const expiresAt = ttlMs === Infinity ? null : now + ttlMs;
      this.#prepared(WRITE).run(
        digests[index],
        fingerprint,
        result ?? null,
        expiresAt,
        expiresAt && expiresAt + graceMs,
      );
    }
  }

  async read(digests: readonly string[]): Promise<Records<TimedRecord>> {
    return this.readNow(digests);
  }

  remember(rows: Rows, retentions: readonly Retention[]): Promise<void> {
    return this.commits.run(() => {
      const live = this.readNow(rows.digests).map((row) => row !== undefined && row.remainingMs > 0);
      this.writeNow(
        rows,
        retentions.map((retention, index) => (live[index] ? { ttlMs: 0 } : retention)),
      );
    });
  }

  forget(digests: readonly string[]): Promise<void> {
    return this.commits.run(() => {
      for (const digest of digests) this.#prepared(FORGET).run(digest);
    });
  }

  async sweep(limit: number): Promise<number> {
    // Looking first spares an idle database the write lock.
    if (!this.#client.open || !this.#prepared(DUE).get(Date.now(), 1)) return 0;
    return this.commits.run(() => this.#prepared(SWEEP).run(Date.now(), limit).changes);
  }

  /** On first use, since the ledger may be made before its table is migrated. */
  #prepared(sql: string): Statement<unknown[], Row> {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.#client.prepare<unknown[], Row>(sql);
      this.#statements.set(sql, statement);
    }
    return statement;
  }
}
