// What a dialect needs of a driver: a way to run statements, and the user's callback, in a transaction.
import type { GraphQLResolveInfo } from "graphql";
import type { Callback } from "./database.js";
import type { Awaitable, Program } from "./program.js";

export type Value = string | number;

export interface Statement {
  readonly text: string;
  readonly values: readonly Value[];
  /**
   * For a statement that does no harm if only the ledger's statements and the COMMIT follow: a query that finds a
   * row if it is needed. A driver whose ORM may have something else to send asks that first.
   */
  readonly onlyIf?: Statement | undefined;
}

export type Row = Readonly<Record<string, unknown>>;

/** One open transaction. */
export interface Session {
  query(statement: Statement): Awaitable<readonly Row[]>;
  /** For a statement whose rows nobody reads. The driver may hold it back until the next query, or the commit. */
  send(statement: Statement): Awaitable<unknown>;
  /** Runs a write, and gives MySQL's count of the rows that it affected. Not every driver can. */
  readonly execute?: ((statement: Statement) => Promise<number>) | undefined;
  /** Whether `send` does hold statements back, so that they cost no round trip. */
  readonly holdsBack?: boolean;
  /** Whether the `settings` of `Driver.transaction` are in force. */
  readonly hasSettings?: boolean;
  /** Calls the user's callback with the ORM's own transaction object. */
  run(callback: Callback): Awaitable<unknown>;
}

/** What an ORM runs inside its transaction. */
export type Body<Transaction> = (tx: Transaction) => Promise<unknown>;

/** Two statements: one changes the connection's settings before the BEGIN, and one puts them back after the end. */
export interface SessionSettings {
  readonly set: string;
  readonly restore: string;
}

export interface Opening {
  /** Given only for `once`. */
  readonly info?: GraphQLResolveInfo | undefined;
  /** Turns off any timer with which the ORM would end the transaction. */
  readonly neverEnds?: boolean | undefined;
  /** As in `TransactionOptions`. */
  readonly onDiscard?: (() => void) | undefined;
  /** Left out unless the driver can hold the connection around the transaction. */
  readonly settings?: SessionSettings | undefined;
}

export interface Driver {
  /** Commits if `body` returns. If it throws, rolls back and rejects. */
  transaction<T>(body: (session: Session) => Program<T>, opening?: Opening): Promise<T>;
  /** Whether a transaction with this `info` would get its `settings`. */
  appliesSettings?(info: GraphQLResolveInfo | undefined): boolean;
  /** One statement, outside any transaction of the ledger. A driver that can ends its connection after `timeoutMs`. */
  query(statement: Statement, timeoutMs?: number): Promise<readonly Row[]>;
  /** Whether the user has closed the client, so that there is nothing to sweep. */
  isClosed?(): boolean;
}
