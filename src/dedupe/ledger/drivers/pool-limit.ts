// A callback that also queries through the pool needs a second connection. If callbacks held them all, each
// would wait for another's for ever. So they take turns, and leave one connection to everything else.
import { type Check, integer } from "../../options.js";
import type { Database, TransactionOptions } from "../database.js";
import { codedError, NO_TURN } from "../errors.js";
import { sizeOf } from "./pool-size.js";

const MAX_WAIT_MS = 5000;

export interface PoolOptions {
  /** How many callbacks of `once` may run at a time on the pool. By default, one fewer than it has connections. */
  maxTransactions?: number | undefined;
}

export const POOL_OPTIONS: Readonly<Record<keyof PoolOptions, Check>> = { maxTransactions: integer(1) };

interface Waiter {
  readonly limit: number;
  start(): void;
}

/** The callbacks on one pool. Each brings the limit of its own ledger. */
class Turns {
  #taken = 0;
  /** In order of arrival. */
  readonly #waiters = new Set<Waiter>();

  /** Gives a promise only if the caller must wait. */
  take(limit: number): Promise<void> | undefined {
    if (this.#taken >= limit) return this.#wait(limit);
    this.#taken++;
    return undefined;
  }

  /** Hands the turn straight to a waiter, so that no newcomer passes it. */
  giveBack(): void {
    for (const waiter of this.#waiters) {
      if (this.#taken > waiter.limit) continue;
      this.#waiters.delete(waiter);
      waiter.start();
      return;
    }
    this.#taken--;
  }

  #wait(limit: number): Promise<void> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        this.#waiters.delete(waiter);
        const message = `ledger.once found no turn in ${MAX_WAIT_MS} ms: ${limit} callbacks may run at a time. Shorten them, enlarge the pool, or set the ledger's maxTransactions.`;
        reject(codedError(NO_TURN, message));
      }, MAX_WAIT_MS);
      const start = (): void => {
        clearTimeout(timer);
        resolve();
      };
      const waiter: Waiter = { limit, start };
      this.#waiters.add(waiter);
    });
  }
}

const turnsByPool = new WeakMap<object, Turns>();

function turnsOn(pool: object): Turns {
  const turns = turnsByPool.get(pool) ?? new Turns();
  turnsByPool.set(pool, turns);
  return turns;
}

/** A pool of one has no connection to spare, and its own queue serves as well as ours. */
function defaultLimit(pool: object): number {
  const size = sizeOf(pool);
  return size > 1 ? size - 1 : Infinity;
}

/**
 * Limits the transactions that run a callback. `poolOf` gives the pool, or an object that stands for one that is
 * hidden. It is asked each time, since an ORM may make its pool after the ledger, or replace it. `reveal` finds a
 * hidden pool, for its size.
 */
export function withPoolLimit(
  database: Database,
  poolOf: () => object,
  { maxTransactions }: PoolOptions,
  reveal?: () => Promise<object | undefined>,
): Database {
  return {
    ...database,
    async transaction(digests, body, options) {
      if (!options?.info) return database.transaction(digests, body, options);
      const pool = poolOf();
      const turns = turnsOn(pool);
      const waiting = turns.take(maxTransactions ?? defaultLimit((reveal && (await reveal())) ?? pool));
      if (waiting) await waiting;
      // A callback that hangs must not keep its turn after it has lost its connection.
      let hasTurn = true;
      const giveBack = (): void => {
        if (hasTurn) turns.giveBack();
        hasTurn = false;
      };
      try {
        // Named one by one, since spreading a call's options takes 1% of its time.
        const { info, noWait, neverEnds } = options;
        const own = { info, noWait, neverEnds, onDiscard: giveBack } satisfies Record<
          keyof TransactionOptions,
          unknown
        >;
        return await database.transaction(digests, body, own);
      } finally {
        giveBack();
      }
    },
  };
}
