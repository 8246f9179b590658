// Our calls on either store. Arguments: the contender, the work, the Redis URL and the database's.
import { redisStore } from "graphql-dedupe/redis";
import { pgLedger, postgresStore } from "graphql-dedupe/sql";
import { Redis } from "ioredis";
import { dedupeWith, guarded } from "./guarded.js";
import { type Call, takeTurns } from "./loop.js";
import { freshPayments, IDEMPOTENT, insert, type Payment, poolOn, sdlWith } from "./payment.js";

export type StoreName = "dedupe on PostgreSQL" | "Redis store";
export type WorkName = keyof typeof WORK;

/** So short that a soak turns its rows over many times. */
const SOAK_WINDOW_MS = 5000;

const [contender, work, redisUrl, databaseUrl] = process.argv.slice(2) as [
  StoreName,
  WorkName,
  string,
  string,
];
const pool = poolOn(databaseUrl);
// A deadline is not what is measured, and a checkpoint on a busy disk must not end the run.
const options = { timeoutMs: 10_000 };
const store =
  contender === "Redis store" ? redisStore(new Redis(redisUrl), options) : postgresStore(pool, options);

const storeOnly = (idempotencyTtlMs?: number): Promise<Call> =>
  freshPayments(
    guarded<Payment>(sdlWith(IDEMPOTENT), dedupeWith({ store, idempotencyTtlMs }), (paid) => ({ ...paid })),
  );

const WORK = {
  "store only": () => storeOnly(),
  soak: () => storeOnly(SOAK_WINDOW_MS),
  insert: () =>
    freshPayments(guarded<Payment>(sdlWith(IDEMPOTENT), dedupeWith({ store }), (paid) => insert(pool, paid))),
  ledger() {
    const ledger = pgLedger(pool);
    return freshPayments(
      guarded<Payment>(sdlWith(IDEMPOTENT), dedupeWith({ store, ledger }), (paid, info) =>
        ledger.once(info, (tx) => insert(tx, paid)),
      ),
    );
  },
};

takeTurns(await WORK[work]());
