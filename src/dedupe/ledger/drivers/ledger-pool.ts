// Prisma and Kysely take their connections from a pool, and show them to nobody. So the user gives them a
// stand-in for the pool, and the ledger finds the connection by sending a query that the stand-in answers.
import { ignore } from "../../promises.js";
import type { Session } from "../driver.js";
import { emptyResult, LentConnection, standIn, textOf } from "./lent-connection.js";
import { isPgPool } from "./pg.js";
import type { PgClient } from "./pg-connection.js";

/** Valid SQL, since on a plain pool it reaches the server. Its value is the key of a question in `questions`. */
const WHICH_CONNECTION = "SELECT $1::text AS dedupe_connection";

/** The answer is the connection on which the question has arrived, and its pool. */
const questions = new Map<unknown, (connection: LentConnection | undefined, lender: Lender) => void>();
let questionsAsked = 0;

interface Pool {
  connect(...args: unknown[]): Promise<PgClient>;
}

/** A pool's client as the ORM sees it. It is the same each time, since Kysely tells new connections by that. */
class PooledClient {
  readonly standIn: PgClient;
  lent: LentConnection | undefined;

  constructor(client: PgClient, lender: Lender) {
    const query = (...args: unknown[]): unknown => {
      // A plugin may have added a comment.
      const answer =
        textOf(args[0]).startsWith(WHICH_CONNECTION) &&
        questions.get((args[1] ?? Object(args[0]).values)?.[0]);
      if (!answer) return (this.lent ?? client).query(...args);
      this.lent ??= LentConnection.of(client, { hasBegun: true });
      answer(this.lent, lender);
      return Promise.resolve(emptyResult("SELECT"));
    };
    const release = (error?: Error): void => {
      this.lent?.end();
      this.lent = undefined;
      client.release(error);
    };
    this.standIn = standIn(client, { query, release });
  }
}

/**
 * A BEGIN comes before the question, so the ledger announces each transaction, and the next connection that is
 * asked for holds its BEGIN back. Another transaction that starts in the same tick may take that one. Its BEGIN
 * then goes out just ahead of its first statement, and the ledger's costs a round trip.
 */
class Lender {
  readonly pool: Pool;
  /** The transactions for which no connection has been asked yet. */
  readonly announced = new Set<object>();
  readonly #clients = new WeakMap<PgClient, PooledClient>();

  constructor(pool: Pool) {
    this.pool = pool;
  }

  async connect(): Promise<PgClient> {
    const [first] = this.announced;
    if (first) this.announced.delete(first);
    const client = await this.pool.connect();
    const pooled = this.#clients.get(client) ?? new PooledClient(client, this);
    this.#clients.set(client, pooled);
    if (first) pooled.lent = LentConnection.of(client);
    return pooled.standIn;
  }
}

/**
 * Wraps the `pg.Pool` that you give to Prisma or Kysely, so that the ledger's statements travel with their BEGIN
 * and COMMIT. The pool itself is not changed.
 */
export function ledgerPool<PgPool extends { readonly totalCount: number }>(pool: PgPool): PgPool {
  if (!isPgPool(pool)) throw new TypeError("ledgerPool: pass a pg.Pool.");
  const lender = new Lender(pool as unknown as Pool);
  // Neither ORM uses the form that takes a callback.
  const connect = (...args: unknown[]): unknown =>
    args.length > 0 ? lender.pool.connect(...args) : lender.connect();
  return standIn(pool, { connect });
}

/** One ledger's side of `ledgerPool`. Its first transaction shows whether the ORM has such a pool. */
export class Borrower {
  #lender: Lender | "unknown" | "none" = "unknown";
  #finding: Promise<unknown> | undefined;

  /** The pool behind the ORM, if it has one of ours. Unless a transaction has shown that, `transact` runs an empty one. */
  async findPool(transact: () => Promise<unknown>): Promise<object | undefined> {
    if (this.#lender === "unknown") {
      this.#finding ??= transact().catch(ignore);
      await this.#finding;
    }
    return this.#lender instanceof Lender ? this.#lender.pool : undefined;
  }

  /** Runs `open`, which has the ORM take a connection and run a transaction. */
  async announcing(open: () => PromiseLike<unknown>): Promise<unknown> {
    if (!(this.#lender instanceof Lender)) return open();
    const { announced } = this.#lender;
    announced.add(open);
    try {
      return await open();
    } finally {
      announced.delete(open);
    }
  }

  async connectionOf(session: Session): Promise<LentConnection | undefined> {
    if (this.#lender === "none") return undefined;
    const key = String(++questionsAsked);
    let found: LentConnection | undefined;
    questions.set(key, (connection, lender) => {
      found = connection;
      this.#lender = lender;
    });
    try {
      await session.send({ text: WHICH_CONNECTION, values: [key] });
    } finally {
      questions.delete(key);
    }
    if (this.#lender === "unknown") this.#lender = "none";
    return found;
  }
}
