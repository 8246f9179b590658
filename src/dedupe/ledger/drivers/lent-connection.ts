// A pg connection on which an ORM runs the transaction, and the ledger's statements cost no round trip.
//
// The ORM is given a stand-in for the client. Its BEGIN is held back, and goes out with the ledger's first
// statement. The ledger's last statements are held back too, and go out with the ORM's COMMIT, which gets the
// server's own answer. Anything else that the ORM sends, as from a hook, first sends what is held. So the
// server sees the same statements in the same order as if each had been sent at once.
import { ignore, sleep } from "../../promises.js";
import type { Row, Session, Statement } from "../driver.js";
import { fromDatabase, leftOpen, lostTransaction } from "../errors.js";
import { type Program, runAsync } from "../program.js";
import { type PgClient, PgConnection, takesBatches } from "./pg-connection.js";

const BEGIN = /^(begin|start transaction)[a-z ]*;?$/i;
const SET_ISOLATION = /^set transaction isolation level [a-z ]+;?$/i;
const END = /^(?:(commit)|rollback);?$/i;

/** How long a closed connection is given to tell its pool, before the ORM hands it back. */
const CLOSE_WAIT_MS = 100;

/** "beginning": the ORM has sent its BEGIN, and the server has not seen it yet. */
type Stage = "unused" | "beginning" | "open" | "ended";

/** A query object, such as a cursor. pg tells it of errors, and returns it in place of a promise. */
interface Submittable {
  submit(connection: unknown): void;
  handleError(error: unknown, connection: unknown): void;
}

/** The text in the first argument of pg's `query`. */
export const textOf = (query: unknown): string =>
  typeof query === "string" ? query : ((query as { text?: string } | null)?.text ?? "");

/** pg's result for a statement with no rows. */
export const emptyResult = (command: string): object => ({ command, rowCount: null, rows: [], fields: [] });

/** `target` with these members in place of its own. Writes reach it, since pools keep their marks on a client. */
export function standIn<T extends object>(target: T, members: Readonly<Record<PropertyKey, unknown>>): T {
  return new Proxy(target, {
    get(_, name) {
      if (Object.hasOwn(members, name)) return members[name];
      const member = Reflect.get(target, name);
      const isMethod = typeof member === "function" && name !== "constructor" && !Object.hasOwn(target, name);
      return isMethod ? member.bind(target) : member;
    },
  });
}

/** It serves one transaction. Before and after that, the ORM's queries only pass through. */
export class LentConnection {
  /** Why the statements that went with the COMMIT failed, as pg gave it. */
  commitError: unknown;
  readonly #client: PgClient;
  readonly #connection: PgConnection;
  #stage: Stage;
  #heldBack: Statement[] = [];
  /** Settles when the batch under way has. Whatever comes meanwhile waits, since a batch may be several queries. */
  #busy: Promise<void> | undefined;
  /** The error of statements that were sent ahead of a query of the ORM's. The transaction cannot go on. */
  #lost: unknown;
  #ormQueryFailed = false;
  #hasSession = false;
  #closing: Promise<unknown> | undefined;

  private constructor(client: PgClient, stage: Stage) {
    this.#client = client;
    this.#stage = stage;
    this.#connection = new PgConnection(client, (error) => {
      // Only the ORM can release it, and every pool drops a client that has ended.
      if (error) this.#closing = Promise.race([client.end().catch(ignore), sleep(CLOSE_WAIT_MS)]);
    });
  }

  /** Undefined for a client that would gain nothing, such as pg-native's. */
  static of(client: unknown, { hasBegun = false } = {}): LentConnection | undefined {
    return takesBatches(client)
      ? new LentConnection(client as PgClient, hasBegun ? "open" : "unused")
      : undefined;
  }

  /** Runs `use` with a stand-in for a client that the ledger has taken from the ORM's pool, and leaves no transaction on it. */
  static async during<Client extends object>(
    client: Client,
    use: (client: Client, connection: LentConnection | undefined) => PromiseLike<unknown>,
  ): Promise<void> {
    const connection = LentConnection.of(client);
    if (!connection) return void (await use(client, undefined));
    try {
      await use(standIn(client, { query: connection.query }), connection);
      // No success may be reported without a COMMIT.
      if (connection.#inTransaction) throw leftOpen();
    } finally {
      if (connection.#inTransaction) await connection.#connection.rollBack();
      connection.end();
    }
  }

  /** Stands in for the client's `query`, in each of its three forms. */
  readonly query = (...args: unknown[]): unknown => {
    const query = args[0] as Submittable | undefined;
    if (typeof query?.submit === "function") {
      const submit = async (): Promise<void> => void this.#client.query(...args);
      this.#afterHeldBack(submit).catch((error) => query.handleError(error, this.#client.connection));
      return query;
    }
    if (typeof args.at(-1) !== "function") return this.#fromOrm(args);
    const callback = args.pop() as (error: unknown, result?: unknown) => void;
    return void this.#fromOrm(args).then((result) => callback(null, result), callback);
  };

  /** Runs the ledger's part of the transaction. The ORM then commits, and the statements still held go with that. */
  async run<T>(program: (session: Session) => Program<T>, throughOrm: Session): Promise<T> {
    const value = await runAsync(program(this.#session(throughOrm)));
    // If a swallowed error has lost the transaction, this says so now, and the ORM runs no hook for a commit.
    if (this.#ormQueryFailed || this.#connection.failure) await this.#afterHeldBack(async () => {});
    return value;
  }

  /** To be called before the client goes back to its pool. */
  end(): void {
    this.#stage = "ended";
    this.#heldBack = [];
    this.#connection.release();
  }

  /**
   * The ledger's way into the transaction. Once the ORM has ended that, as on a timer of its own, the connection
   * may be another's. Statements then go through `throughOrm`, and get the ORM's own refusal.
   */
  #session(throughOrm: Session): Session {
    this.#hasSession = true;
    const query = (statement: Statement): ReturnType<Session["query"]> => {
      if (this.#busy) return this.#busy.then(() => query(statement));
      if (!this.#inTransaction) return throughOrm.query(statement);
      return this.#exclusively(() => this.#sendWithHeldBack(statement));
    };
    return {
      run: throughOrm.run,
      holdsBack: true,
      query,
      send: (statement) =>
        this.#inTransaction ? this.#heldBack.push(statement) : throughOrm.send(statement),
    };
  }

  get #inTransaction(): boolean {
    return this.#stage === "beginning" || this.#stage === "open";
  }

  #fromOrm(args: readonly unknown[]): Promise<unknown> {
    if (this.#busy) return this.#busy.then(() => this.#fromOrm(args));
    const text = textOf(args[0]);
    if (
      this.#stage === "unused" ? BEGIN.test(text) : this.#stage === "beginning" && SET_ISOLATION.test(text)
    ) {
      this.#stage = "beginning";
      this.#heldBack.push({ text, values: [] });
      return Promise.resolve(emptyResult("BEGIN"));
    }
    const [ends, commits] = (this.#inTransaction && END.exec(text)) || [];
    if (ends) return commits ? this.#commit(args) : this.#rollBack(args);
    return this.#afterHeldBack(() => this.#pass(args));
  }

  async #pass(args: readonly unknown[]): Promise<unknown> {
    try {
      return await this.#client.query(...args);
    } catch (error) {
      this.#ormQueryFailed = true;
      throw error;
    }
  }

  #afterHeldBack<T>(send: () => Promise<T>): Promise<T> {
    if (!this.#busy && this.#heldBack.length > 0)
      void this.#exclusively(() =>
        this.#sendWithHeldBack().catch((error) => {
          this.#lost = error;
        }),
      );
    if (this.#busy) return this.#busy.then(() => this.#afterHeldBack(send));
    // After a failed BEGIN, the query would commit by itself.
    return this.#lost && this.#inTransaction ? Promise.reject(this.#lost) : send();
  }

  async #commit(args: readonly unknown[]): Promise<unknown> {
    if (this.#heldBack.length > 0 || this.#lost)
      return this.#exclusively(() => this.#commitWithHeldBack(args));
    this.#stage = "ended";
    const result = await this.#pass(args);
    // A hook has swallowed an SQL error after the ledger's last statement. Most ORMs would report a success.
    if (this.#hasSession && Object(result).command === "ROLLBACK") throw lostTransaction("PostgreSQL");
    return result;
  }

  async #commitWithHeldBack(args: readonly unknown[]): Promise<unknown> {
    try {
      await this.#send([...this.#heldBack.splice(0), { text: textOf(args[0]), values: [] }]);
      return emptyResult("COMMIT");
    } catch (error) {
      this.commitError = error;
      // After an error the server skips the COMMIT, and not every ORM follows a failed one with a ROLLBACK.
      await this.#connection.rollBack();
      await this.#closing;
      throw error;
    } finally {
      this.#stage = "ended";
    }
  }

  #rollBack(args: readonly unknown[]): Promise<unknown> {
    const hasBegun = this.#stage === "open";
    this.#stage = "ended";
    this.#heldBack = [];
    return hasBegun ? this.#pass(args) : Promise.resolve(emptyResult("ROLLBACK"));
  }

  /** For a transaction that goes on afterwards, so a statement is left out if it is not needed. */
  async #sendWithHeldBack(...last: Statement[]): Promise<readonly Row[]> {
    // Only a first batch can be sent again, and only one with a statement of ours shows that the prepared ones are stale.
    const isFirst = this.#stage === "beginning" && last.length > 0;
    const statements: Statement[] = [];
    for (const statement of [...this.#heldBack.splice(0), ...last]) {
      const { onlyIf } = statement;
      if (!onlyIf || (await this.#send([...statements.splice(0), onlyIf])).length > 0)
        statements.push(statement);
    }
    return this.#send(statements, isFirst);
  }

  async #send(statements: readonly Statement[], isFirst = false): Promise<readonly Row[]> {
    if (this.#lost) throw this.#lost;
    this.#stage = "open";
    try {
      return await (isFirst ? this.#connection.firstBatch(statements) : this.#connection.batch(statements));
    } catch (error) {
      await this.#closing;
      throw fromDatabase(error);
    }
  }

  #exclusively<T>(work: () => Promise<T>): Promise<T> {
    const result = work();
    const settled = result.then(ignore, ignore);
    // The first to hear, so that those who wait run next, and in the order in which they came.
    void settled.then(() => {
      this.#busy = undefined;
    });
    this.#busy = settled;
    return result;
  }
}
