import { AsyncResource } from "node:async_hooks";
import { errorKind } from "../errors.js";

/** A better-sqlite3 database, by its shape, since this library does not depend on it. */
export interface SqliteClient {
  readonly open: boolean;
  readonly inTransaction: boolean;
  exec(sql: string): unknown;
  pragma(source: string, options: { simple: true }): unknown;
  prepare(sql: string): SqliteStatement;
  unsafeMode(on: boolean): unknown;
}

export interface SqliteStatement {
  readonly reader: boolean;
  all(values: readonly unknown[]): unknown[];
  run(values: readonly unknown[]): unknown;
}

interface Job {
  readonly run: () => unknown;
  readonly queuedAt: number;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

/** A batch blocks the event loop, and with it the renewal of every lease, so it is cut off after this long. */
const MAX_BATCH_MS = 20;
const MAX_BUSY_MS = 5000;

/** The job did not run, because another connection kept the write lock. */
class DatabaseBusy extends Error {
  readonly code = "SQLITE_BUSY";
}

/** Runs the jobs of one event-loop turn in one SQLite transaction, so that they share its wait for the disk. */
export class GroupCommit {
  readonly #client: SqliteClient;
  #queue: Job[] = [];
  #scheduled = false;
  #savepoint: Readonly<Record<"open" | "release", SqliteStatement>> | undefined;

  constructor(client: SqliteClient) {
    this.#client = client;
  }

  /** Settles only after the commit. A job that throws has its own writes undone, and no other. */
  run<T>(job: () => T): Promise<T> {
    return new Promise((resolve, reject) => {
      // The job keeps its own request's async context, not that of the first in its batch.
      const context = new AsyncResource("GroupCommit");
      this.#queue.push({
        run: () => context.runInAsyncScope(job),
        queuedAt: performance.now(),
        resolve,
        reject,
      });
      if (!this.#scheduled) setImmediate(() => this.#flush());
      this.#scheduled = true;
    });
  }

  #flush(): void {
    let began = false;
    try {
      began = this.#tryToBegin();
    } catch (error) {
      for (const job of this.#queue.splice(0)) job.reject(error);
    }
    if (began) this.#runBatch();
    else this.#dropOverdue();

    this.#scheduled = this.#queue.length > 0;
    if (!this.#scheduled) return;
    if (began) setImmediate(() => this.#flush());
    else setTimeout(() => this.#flush(), 1 + Math.random() * 4);
  }

  /** SQLite's own wait for the write lock would block the event loop, so it is off for this one statement. */
  #tryToBegin(): boolean {
    const client = this.#client;
    if (client.inTransaction) return false;
    const timeoutMs = client.pragma("busy_timeout", { simple: true });
    try {
      client.exec("PRAGMA busy_timeout = 0; BEGIN IMMEDIATE");
      return true;
    } catch (error) {
      if ((error as { code?: string }).code?.startsWith("SQLITE_BUSY")) return false;
      throw error;
    } finally {
      client.exec(`PRAGMA busy_timeout = ${timeoutMs}`);
    }
  }

  #dropOverdue(): void {
    const oldest = performance.now() - MAX_BUSY_MS;
    while ((this.#queue[0]?.queuedAt ?? Infinity) < oldest) {
      this.#queue.shift()?.reject(new DatabaseBusy(`The database stayed locked for ${MAX_BUSY_MS} ms.`));
    }
  }

  #runBatch(): void {
    const endsAt = performance.now() + MAX_BATCH_MS;
    const answers: (() => void)[] = [];
    let started = 0;
    try {
      for (const job of this.#queue) {
        started++;
        answers.push(this.#runJob(job));
        if (performance.now() > endsAt) break;
      }
      this.#end("COMMIT");
    } catch (error) {
      for (const job of this.#queue.splice(0, started)) job.reject(error);
      this.#rollBack();
      return;
    }
    this.#queue.splice(0, started);
    for (const answer of answers) answer();
  }

  /** This runs from a timer, where a throw would end the process. So a refused ROLLBACK is tried again. */
  #rollBack(): void {
    try {
      if (this.#client.inTransaction) this.#end("ROLLBACK");
    } catch {
      setTimeout(() => this.#rollBack(), 10).unref();
    }
  }

  /** Returns how to answer the job once committed. Throws if the transaction is lost, as on a full disk. */
  #runJob({ run, resolve, reject }: Job): () => void {
    try {
      const value = this.#inSavepoint(run);
      return () => resolve(value);
    } catch (error) {
      if (this.#client.inTransaction) return () => reject(error);
      // The job's own error is not for its neighbours to see.
      reject(error);
      throw lostTransaction(error);
    }
  }

  #inSavepoint(run: () => unknown): unknown {
    const client = this.#client;
    this.#savepoint ??= {
      open: client.prepare("SAVEPOINT dedupe"),
      release: client.prepare("RELEASE dedupe"),
    };
    this.#savepoint.open.run([]);
    try {
      const value = run();
      assertInTransaction(client);
      this.#savepoint.release.run([]);
      return value;
    } catch (error) {
      try {
        if (client.inTransaction) this.#end("ROLLBACK TO dedupe; RELEASE dedupe");
      } catch {
        // The job's writes must not commit with the others.
        this.#rollBack();
      }
      throw error;
    }
  }

  /** An iterator that a job has left open makes better-sqlite3 refuse these too, and so keep the write lock. */
  #end(sql: string): void {
    try {
      this.#client.exec(sql);
    } catch (error) {
      if (errorKind(error) !== "openIterator") throw error;
      this.#client.unsafeMode(true);
      try {
        this.#client.exec(sql);
      } finally {
        this.#client.unsafeMode(false);
      }
    }
  }
}

function lostTransaction(cause?: unknown): Error {
  return new Error("SQLite rolled back the transaction that held this call's writes.", { cause });
}

export function assertInTransaction(client: SqliteClient): void {
  if (!client.inTransaction) throw lostTransaction();
}
