// The database's side of a connection: READ COMMITTED, with row locks and the ledger's two timeouts.
import { IDLE_TIMEOUT_MS, LOCK_TIMEOUT_MS } from "../../../src/dedupe/ledger/database.js";
import type { Call } from "./call.js";
import { ConnectionError } from "./network.js";
import { Actor, type Scheduled } from "./scheduler.js";
import type { Server } from "./server.js";
import type { World } from "./world.js";

/** One transaction. */
export class Session {
  /** Its uncommitted rows by name. Undefined stands for a deleted one. */
  readonly changes = new Map<string, unknown>();
  readonly onCommit: (() => void)[] = [];
  ended = false;
  timeout: Scheduled | undefined;

  /** `call` is known only for the transaction of `once`. */
  constructor(
    readonly server: Server,
    readonly call?: Call,
  ) {}
}

export const lockTimeout = (): Error => Object.assign(new Error("lock timeout"), { code: "55P03" });

/** The rows of all tables, each under a name that no other table uses. */
export class Tables {
  readonly actor = new Actor("database");
  readonly rows = new Map<string, unknown>();
  readonly #world: World;
  readonly #holders = new Map<string, Session>();
  #waiting: (() => void)[] = [];

  constructor(world: World) {
    this.#world = world;
  }

  get<Row>(name: string, session?: Session): Row | undefined {
    return (session?.changes.has(name) ? session.changes : this.rows).get(name) as Row | undefined;
  }

  isLocked(name: string, except?: Session): boolean {
    return (this.#holders.get(name) ?? except) !== except;
  }

  /** Locks the names one by one, in sorted order, and then answers with what `run` returns. */
  execute<T>(
    session: Session,
    names: readonly string[],
    run: () => T,
    reply: (value: T) => void,
    fail: (error: unknown) => void,
  ): void {
    if (session.ended) {
      fail(new ConnectionError("The transaction has ended."));
      return;
    }
    const sorted = names.toSorted();
    let waits = false;
    const proceed = (): void => {
      if (session.ended) return;
      for (const name of sorted) {
        if (!this.isLocked(name, session)) this.#holders.set(name, session);
        else {
          if (!waits) this.#endAfter(LOCK_TIMEOUT_MS, session, "lock", () => fail(lockTimeout()));
          waits = true;
          if (session.call) session.call.waitedForRow = true;
          this.#waiting.push(proceed);
          return;
        }
      }
      this.#endAfter(IDLE_TIMEOUT_MS, session, "idle");
      reply(run());
    };
    proceed();
  }

  commit(session: Session): void {
    for (const [name, row] of session.changes) {
      if (row === undefined) this.rows.delete(name);
      else this.rows.set(name, row);
    }
    for (const action of session.onCommit) action();
    this.end(session);
  }

  /** Frees the session's locks. Without a commit before it, this is a rollback. */
  end(session: Session): void {
    session.ended = true;
    if (session.timeout) session.timeout.cancelled = true;
    for (const [name, holder] of this.#holders) if (holder === session) this.#holders.delete(name);
    const waiting = this.#waiting;
    this.#waiting = [];
    for (const proceed of waiting) proceed();
  }

  #endAfter(ms: number, session: Session, reason: string, then?: () => void): void {
    const { scheduler, log } = this.#world;
    if (session.timeout) session.timeout.cancelled = true;
    session.timeout = scheduler.after(ms, this.actor, () => {
      log?.(`the database rolls back for ${session.server.name}: ${reason} timeout`);
      this.end(session);
      then?.();
    });
  }
}
