import Database from "better-sqlite3";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { expect, test } from "vitest";
import { sqliteLedger } from "../../src/dedupe/drizzle.js";
import { memoryStore } from "../../src/dedupe/index.js";
import { databaseOf, ledgerOn } from "../../src/dedupe/ledger/ledger.js";
import { ledgerSql } from "../../src/dedupe/sql.js";
import { guarded, stopClock } from "../library/harness.js";

const SDL = `type Mutation { order: Json @dedupe(ttlMs: 600000, onDuplicate: REPLAY) }`;

/** A ledger with one order in it, and a new store. The process is paused for 50 s right after its next read of the rows. */
async function pausedAtTheRead() {
  const sqlite = new Database(":memory:");
  for (const statement of ledgerSql("sqlite")) sqlite.exec(statement);
  const database = databaseOf(sqliteLedger(drizzle(sqlite)));
  const clock = stopClock();
  const pausesMs = [0, 50_000];
  const pausing = (tx) => {
    const lock = tx.lock.bind(tx);
    tx.lock = function* (...keys) {
      const rows = yield* lock(...keys);
      clock.advance(pausesMs.shift() ?? 0);
      return rows;
    };
    return tx;
  };
  const ledger = ledgerOn({
    ...database,
    transaction: (digests, body) => database.transaction(digests, (tx) => body(pausing(tx))),
  });
  let orders = 0;
  const resolve = (_args, info) => ledger.once(info, () => ++orders);
  const start = () => guarded(SDL, { store: memoryStore(), ledger, resolve });
  await start().call("order");
  return { sqlite, call: start().call };
}

test("a pause as the rows are read does not make a new order the repeat of an expired one", async () => {
  const { sqlite, call } = await pausedAtTheRead();
  sqlite.prepare("UPDATE dedupe_claims SET expires_at = ?").run(Date.now() - 20_000);
  expect([await call("order"), await call("order")]).toEqual(["DEDUPE_UNAVAILABLE", 2]);
});

test("a row that is still live replays after such a pause", async () => {
  const { call } = await pausedAtTheRead();
  expect(await call("order")).toBe(1);
});
