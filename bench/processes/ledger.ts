// Our calls through pgLedger. Arguments: the contender, the Redis URL and the database's.
import { rejects, strictEqual } from "node:assert";
import { claimOf, memoryStore } from "graphql-dedupe";
import { pgLedger } from "graphql-dedupe/sql";
import { dedupeWith, guarded } from "./guarded.js";
import { type Call, takeTurns } from "./loop.js";
import {
  charge,
  freshPayments,
  IDEMPOTENT,
  insert,
  type Payment,
  poolOn,
  sdlWith,
  withLedger,
} from "./payment.js";

/** One full page of `unfinished`. */
const OPEN_ATTEMPTS = 100;

const [contender, redisUrl, databaseUrl] = process.argv.slice(2) as [keyof typeof CONTENDERS, string, string];
const ledger = pgLedger(poolOn(databaseUrl));

const CONTENDERS = {
  "dedupe write": (): Promise<Call> =>
    freshPayments(
      withLedger(redisUrl, ledger, (payment, info) => ledger.once(info, (tx) => insert(tx, payment))),
    ),

  "dedupe charge": (): Promise<Call> =>
    freshPayments(
      withLedger(redisUrl, ledger, async (payment, info) => {
        const chargeId = await claimOf(info).step("charge", ({ key }) => charge(key));
        return ledger.once(info, (tx) => insert(tx, payment, chargeId));
      }),
    ),

  async "dedupe unfinished"(): Promise<Call> {
    const dedupe = dedupeWith({ store: memoryStore(), ledger });
    const pay = guarded<Payment>(sdlWith(IDEMPOTENT), dedupe, (_, info) =>
      claimOf(info).step("charge", () => Promise.reject(new Error("The provider timed out."))),
    );
    for (let n = 0; n < OPEN_ATTEMPTS; n++) await rejects(pay({ key: `open ${n}`, cents: 900 }), /timed out/);
    return async () => strictEqual((await dedupe.unfinished()).length, OPEN_ATTEMPTS);
  },
};

takeTurns(await CONTENDERS[contender]());
