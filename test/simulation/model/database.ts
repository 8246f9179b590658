// The ledger's `Database`, in place of a dialect and a driver. Each statement is a request of its own.
import {
  ATTEMPT_MARK,
  type AttemptCursor,
  type AttemptRow,
  type Callback,
  type ClaimRow,
  type ClaimRows,
  type Database,
  type Transaction,
  type TransactionOptions,
} from "../../../src/dedupe/ledger/database.js";
import { awaited, type Program, runAsync } from "../../../src/dedupe/ledger/program.js";
import type { Server } from "./server.js";
import { lockTimeout, Session, type Tables } from "./tables.js";
import type { World } from "./world.js";

interface Claim {
  readonly fingerprint: string;
  readonly result: string | undefined;
  readonly expiresAt: number;
  readonly sweepAt: number;
}

type Attempt = Omit<AttemptRow, "ageMs">;

const ATTEMPT = "attempt ";

function claimRows(tables: Tables, digests: readonly string[], session?: Session): ClaimRows {
  const rows = new Map<string, ClaimRow>();
  for (const digest of digests) {
    const claim = tables.get<Claim>(digest, session);
    if (!claim) continue;
    const { fingerprint, result, expiresAt } = claim;
    rows.set(digest, { digest, fingerprint, result, remainingMs: expiresAt - Date.now() });
  }
  return rows;
}

const aged = (attempt: Attempt): AttemptRow => ({ ...attempt, ageMs: Date.now() - attempt.startedAt });

const byStart = (one: AttemptCursor, other: AttemptCursor): number =>
  one.startedAt - other.startedAt || Number(one.id > other.id) - Number(one.id < other.id);

/** Also what the callback of `once` gets, for the scenario's own statements. */
export class SimulatedTransaction implements Transaction {
  readonly session: Session;
  readonly #world: World;
  readonly #noWait: boolean;

  constructor(world: World, server: Server, { info, noWait = false }: TransactionOptions = {}) {
    this.session = new Session(server, info && world.callOf(info));
    this.#world = world;
    this.#noWait = noWait;
  }

  /** Runs `run` at the database, once the rows that `locks` names there are locked. */
  statement<T>(what: string, locks: () => readonly string[], run: () => T): Promise<T> {
    const { network, tables } = this.#world;
    return network.request<T>(this.session.server, tables.actor, what, (reply, fail) =>
      tables.execute(this.session, locks(), run, reply, fail),
    );
  }

  lock(locked: readonly string[], onlyRead: readonly string[] = []): Program<ClaimRows> {
    const read = () => claimRows(this.#world.tables, [...locked, ...onlyRead], this.session);
    return this.#locking("lock keys", locked, !this.#noWait, read);
  }

  read(digests: readonly string[]): Program<ClaimRows> {
    return this.lock([], digests);
  }

  write(rows: readonly ClaimRow[], graceMs: number): Program<void> {
    const write = (): void => {
      for (const { digest, fingerprint, result, remainingMs } of rows) {
        const expiresAt = Date.now() + remainingMs;
        const sweepAt = expiresAt + graceMs;
        this.session.changes.set(digest, { fingerprint, result, expiresAt, sweepAt } satisfies Claim);
        if (sweepAt !== Infinity) this.#world.sweeps.expect(digest, sweepAt);
      }
    };
    return awaited(this.statement("write keys", () => rows.map(({ digest }) => digest), write));
  }

  delete(digests: readonly string[], ownAttemptId = ""): Program<void> {
    const isDeletable = (digest: string): boolean => {
      const claim = this.#world.tables.get<Claim>(digest, this.session);
      if (!claim) return false;
      return !claim.result?.startsWith(ATTEMPT_MARK) || claim.result === ATTEMPT_MARK + ownAttemptId;
    };
    // As in SQL, it waits only for rows that it can see, and judges them again once it has them.
    let found: readonly string[] = [];
    const find = (): readonly string[] => {
      found = digests.filter(isDeletable);
      return found;
    };
    const remove = (): void => {
      for (const digest of found.filter(isDeletable)) this.session.changes.set(digest, undefined);
    };
    return awaited(this.statement("delete keys", find, remove));
  }

  lockAttempt(id: string): Program<AttemptRow | undefined> {
    const { tables, waitsForAttempts } = this.#world;
    return this.#locking("lock attempt", [ATTEMPT + id], waitsForAttempts, () => {
      const attempt = tables.get<Attempt>(ATTEMPT + id, this.session);
      return attempt && aged(attempt);
    });
  }

  saveAttempt(id: string, state: string): Program<void> {
    const name = ATTEMPT + id;
    const save = (): void => {
      const startedAt = this.#world.tables.get<Attempt>(name, this.session)?.startedAt ?? Date.now();
      this.session.changes.set(name, { id, state, startedAt } satisfies Attempt);
    };
    return awaited(this.statement("save attempt", () => [name], save));
  }

  deleteAttempt(id: string): Program<void> {
    const { server, changes, onCommit } = this.session;
    const remove = (): void => {
      changes.set(ATTEMPT + id, undefined);
      onCommit.push(() => this.#world.endedAttempts.set(id, { server, at: performance.now() }));
    };
    return awaited(this.statement("delete attempt", () => [ATTEMPT + id], remove));
  }

  *beforeCallback(): Program<void> {}

  run(callback: Callback): Program<unknown> {
    return awaited(callback(this as never));
  }

  *afterCallback(): Program<undefined> {}

  *#locking<T>(what: string, names: readonly string[], waits: boolean, read: () => T): Program<T> {
    const refuses = (): boolean =>
      !waits && names.some((name) => this.#world.tables.isLocked(name, this.session));
    const found = yield* awaited(
      this.statement(
        what,
        () => (refuses() ? [] : names),
        () => (refuses() ? "locked" : read()),
      ),
    );
    if (found === "locked") throw lockTimeout();
    return found;
  }
}

/**
 * Servers ask for a sweep every second, and nearly always find nothing. To save those events, their requests
 * are held back until a row is due.
 */
export class Sweeps {
  readonly #world: World;
  readonly #asking = new Map<Server, (swept: number) => void>();

  constructor(world: World) {
    this.#world = world;
  }

  ask(server: Server): Promise<number> {
    return new Promise((resolve) => this.#asking.set(server, resolve));
  }

  expect(digest: string, sweepAt: number): void {
    const { scheduler, tables, random, network, log } = this.#world;
    const sweep = (): void => {
      const asking = [...this.#asking].find(([server]) => !server.dead);
      const isDue = (tables.get<Claim>(digest)?.sweepAt ?? Infinity) <= Date.now();
      if (!asking || !isDue || tables.isLocked(digest)) return;
      const [server, answer] = asking;
      log?.(`${server.name} sweeps a row`);
      tables.rows.delete(digest);
      this.#asking.delete(server);
      network.send(server, () => answer(1));
    };
    const delayMs = Math.max(0, sweepAt - Date.now()) + random.upTo([10, 1000]);
    scheduler.after(delayMs, tables.actor, sweep, "background");
  }
}

export function connectDatabase(world: World, server: Server): Database {
  const { network, tables, sweeps } = world;
  const ask = <T>(what: string, run: () => T): Promise<T> =>
    network.request<T>(server, tables.actor, what, (reply) => reply(run()));
  return {
    async transaction(_digests, body, options) {
      const tx = new SimulatedTransaction(world, server, options);
      const value = await runAsync(body(tx)).catch(async (error: unknown) => {
        // If the rollback is lost, the idle timeout ends the transaction.
        await ask("rollback", () => tables.end(tx.session)).catch(() => {});
        throw error;
      });
      await tx.statement(
        "commit",
        () => [],
        () => tables.commit(tx.session),
      );
      return value;
    },
    read: (digests) => ask("read keys", () => claimRows(tables, digests)),
    attempts: (olderThanMs, limit, after) =>
      ask("list attempts", () =>
        [...tables.rows]
          .filter(([name]) => name.startsWith(ATTEMPT))
          .map(([, attempt]) => aged(attempt as Attempt))
          .filter((attempt) => attempt.ageMs >= olderThanMs && (!after || byStart(attempt, after) > 0))
          .sort(byStart)
          .slice(0, limit),
      ),
    sweep: () => sweeps.ask(server),
  };
}
