import { NodePgSession, NodePgTransaction } from "drizzle-orm/node-postgres";
import type { GraphQLResolveInfo } from "graphql";
import type { Pool, PoolClient, QueryResult } from "pg";
import type { Records, TimedRecord } from "../stores/store.js";
import {
  BOOK,
  type Book,
  type Callback,
  type Database,
  type Ledger,
  type Posted,
  type Posting,
  type Row,
  recordOf,
  type TransactionOf,
} from "./ledger.js";
import { once } from "./once.js";
import { Connection } from "./postgres-connection.js";
import { beginSql, commitSql, forgetSql, readSql, rememberSql, sweepSql } from "./postgres-sql.js";

export interface PostgresLedger<Transaction> extends Ledger {
  /** Commits the callback's writes with the call's keys, unless a duplicate already has. */
  once<T>(info: GraphQLResolveInfo, callback: (tx: Transaction) => T): Promise<Awaited<T>>;
}

type SessionArguments = ConstructorParameters<typeof NodePgSession>;

/** What Drizzle keeps in a database for making its transactions. */
interface Internals {
  readonly $client: Pool;
  readonly session: {
    dialect: SessionArguments[1];
    schema: SessionArguments[2];
    options: SessionArguments[3];
  };
}

type Selected = QueryResult<Row & { digest: string }>;

/** Lock timeout, and what a stricter default isolation level makes of a wait. */
const CONTENTION_CODES: readonly unknown[] = ["55P03", "40001"];

function recordsIn(results: Selected | Selected[], digests: readonly string[]): Records<TimedRecord> {
  const rows = new Map(
    [results].flat().flatMap((result) => result.rows.map((row) => [row.digest, row] as const)),
  );
  return digests.map((digest) => recordOf(rows.get(digest)));
}

function bookOn(pool: Pool): Book {
  return {
    read: async (digests) => recordsIn(await pool.query(readSql(digests)), digests),
    async remember(rows, retentions) {
      const sql = rememberSql(rows, retentions);
      if (sql) await pool.query(sql);
    },
    async forget(digests) {
      await pool.query(forgetSql(digests));
    },
    sweep: async (limit) => (pool.ending ? 0 : ((await pool.query(sweepSql(limit))).rowCount ?? 0)),
  };
}

/** Runs up to and including the COMMIT, and says whether it got that far. */
async function transact(
  connection: Connection,
  posting: Posting,
  run: () => unknown,
): Promise<[Posted, committed: boolean]> {
  const { digests } = posting;
  const written = digests.filter((_, index) => posting.writes(index));
  const onlyRead = digests.filter((_, index) => !posting.writes(index));
  let rows: Records<TimedRecord>;
  try {
    const begin = beginSql(written, onlyRead, await connection.lockTimeout());
    rows = recordsIn(await connection.query(begin), digests);
  } catch (error) {
    if (CONTENTION_CODES.includes((error as { code?: string }).code)) return [{ kind: "contended" }, false];
    throw error;
  }
  const obstacle = posting.obstacle(rows);
  if (obstacle) return [obstacle, false];

  const value = await run();
  const retentions = posting.retentionsFor(value);
  if (!retentions) return [{ kind: "ran", value }, false];
  // After an SQL error that the callback swallowed, a write fails with 25P02 and a bare COMMIT answers ROLLBACK.
  const results = await connection.query(commitSql(posting, retentions)).catch((error: { code?: string }) => {
    if (error.code !== "25P02") throw error;
  });
  if ([results].flat().at(-1)?.command !== "COMMIT") {
    throw new Error(
      "A statement in the callback of ledger.once failed, so PostgreSQL rolled back all of its writes.",
    );
  }
  return [{ kind: "ran", value }, true];
}

/**
 * The callback's `tx` works only until the callback ends. A branch that outlives it, as under a
 * rejected `Promise.all`, would otherwise write after the ROLLBACK, or into another call's transaction.
 */
async function runCallback(
  connection: Connection,
  { dialect, schema, options }: Internals["session"],
  callback: Callback,
): Promise<unknown> {
  let ended = false;
  const query: Connection["query"] = (...args) =>
    ended
      ? Promise.reject(new Error("The callback of ledger.once has ended. Await every query inside it."))
      : connection.query(...args);
  const session = new NodePgSession({ query } as PoolClient, dialect, schema, options);
  try {
    return await callback(new NodePgTransaction(dialect, session, schema) as never);
  } finally {
    ended = true;
  }
}

/** Not `db.transaction`, which spends a round trip each on BEGIN and COMMIT, and leaks its connection if BEGIN fails. */
async function post(
  { $client: pool, session }: Internals,
  posting: Posting,
  callback: Callback,
): Promise<Posted> {
  const connection = new Connection(await pool.connect());
  let committed = false;
  try {
    let posted: Posted;
    [posted, committed] = await transact(connection, posting, () =>
      runCallback(connection, session, callback),
    );
    return posted;
  } catch (error) {
    throw connection.failure ?? error;
  } finally {
    if (!committed) await connection.rollBack();
    connection.release();
  }
}

/** A ledger in the table `dedupe_claims` of a Drizzle database on a `pg.Pool`. */
export function postgresLedger<Db extends Database>(db: Db): PostgresLedger<TransactionOf<Db>> {
  const internals = db as unknown as Internals;
  if (typeof internals?.$client?.totalCount !== "number") {
    throw new TypeError(
      'postgresLedger: pass the database that drizzle() from "drizzle-orm/node-postgres" returns for a pg.Pool.',
    );
  }
  const ledger: PostgresLedger<TransactionOf<Db>> = {
    [BOOK]: bookOn(internals.$client),
    once: <T>(info: GraphQLResolveInfo, callback: (tx: TransactionOf<Db>) => T): Promise<Awaited<T>> =>
      once(ledger, info, (posting) => post(internals, posting, callback)) as Promise<Awaited<T>>,
  };
  return ledger;
}
