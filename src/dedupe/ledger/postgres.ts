import { NodePgSession, NodePgTransaction } from "drizzle-orm/node-postgres";
import type { GraphQLResolveInfo } from "graphql";
import type { Pool, PoolClient, QueryResult } from "pg";
import type { Records, TimedRecord } from "../stores/store.js";
import {
  BOOK,
  type Book,
  type Database,
  type Ledger,
  type Posted,
  type Posting,
  type Row,
  recordOf,
  type TransactionOf,
} from "./ledger.js";
import { once } from "./once.js";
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
    async remember(rows, keepings) {
      const sql = rememberSql(rows, keepings);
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
  client: PoolClient,
  posting: Posting,
  run: () => unknown,
): Promise<[Posted, committed: boolean]> {
  const { digests } = posting;
  const written = digests.filter((_, index) => posting.writes(index));
  const onlyRead = digests.filter((_, index) => !posting.writes(index));
  let rows: Records<TimedRecord>;
  try {
    rows = recordsIn(await client.query(beginSql(written, onlyRead)), digests);
  } catch (error) {
    if (CONTENTION_CODES.includes((error as { code?: string }).code)) return [{ kind: "contended" }, false];
    throw error;
  }
  const obstacle = posting.obstacle(rows);
  if (obstacle) return [obstacle, false];

  const value = await run();
  const keepings = posting.keepingsFor(value);
  if (!keepings) return [{ kind: "ran", value }, false];
  // After an SQL error that the callback swallowed, a write fails with 25P02 and a bare COMMIT answers ROLLBACK.
  const results = await client.query(commitSql(posting, keepings)).catch((error: { code?: string }) => {
    if (error.code !== "25P02") throw error;
  });
  if ([results].flat().at(-1)?.command !== "COMMIT") {
    throw new Error(
      "A statement in the callback of ledger.once failed, so PostgreSQL rolled back all of its writes.",
    );
  }
  return [{ kind: "ran", value }, true];
}

/** Not `db.transaction`, which spends a round trip each on BEGIN and COMMIT, and leaks its connection if BEGIN fails. */
async function post(
  { $client: pool, session }: Internals,
  posting: Posting,
  callback: (tx: never) => unknown,
): Promise<Posted> {
  const client = await pool.connect();
  let failure: Error | undefined;
  // Without a listener, the end of an idle transaction would crash the process. The connection goes
  // back at once, since the callback may be stuck waiting for another from the same pool.
  const discard = (error: Error): void => {
    if (!failure) client.release(error);
    failure ??= error;
  };
  client.on("error", discard);
  const { dialect, schema, options } = session;
  const tx = new NodePgTransaction(dialect, new NodePgSession(client, dialect, schema, options), schema);
  let committed = false;
  try {
    let posted: Posted;
    [posted, committed] = await transact(client, posting, () => callback(tx as never));
    return posted;
  } catch (error) {
    // pg says only "not queryable" of a connection that has failed.
    throw failure ?? error;
  } finally {
    if (!committed && !failure) await client.query("ROLLBACK").catch(discard);
    if (!failure) client.off("error", discard).release();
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
