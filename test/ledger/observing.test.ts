// Under "observe", the ledger's tables and time limits never hold a call up or end it.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { claimOf } from "../../src/dedupe/index.js";
import { IDLE_TIMEOUT_MS } from "../../src/dedupe/ledger/database.js";
import { guarded } from "../library/harness.js";
import { missing } from "../support/programs.js";
import { until } from "../support/until.js";
import { newLedger } from "./in-memory.js";
import { PG } from "./stack.js";
import { ownRig } from "./suite/rig.js";

const order = (item) => `replay(item: "${item}")`;

describe.skipIf(missing("postgres")).concurrent("on PostgreSQL", () => {
  test("a callback that waits past the idle limit commits", async (t) => {
    const rig = await ownRig(t, PG);
    const finish = () => sleep(IDLE_TIMEOUT_MS + 500, "sold");

    expect([await rig.server({ mode: "observe" }).call(order("tea"), { finish }), await rig.sales()]).toEqual(
      ["sold", ["tea"]],
    );
  });

  test.for([
    ["locked", "lock table dedupe_claims"],
    ["slow", "lock table gate"],
  ])("while dedupe_claims is %s, calls commit without it, and an event says so", async ([, block], t) => {
    const rig = await ownRig(t, PG, { connections: 12 });
    // The trigger waits on its own terms, as a slow disk would, so no lock timeout ends it.
    await rig.exec(`create table gate ();
      create function slow() returns trigger language plpgsql set lock_timeout = 0 as 'begin perform from gate; return new; end';
      create trigger slow before insert on dedupe_claims for each row execute function slow()`);
    const blocker = await rig.db.connect();
    await blocker.query(`begin; ${block}`);
    const { call, events } = rig.server({ mode: "observe" });

    await call(order("first"));
    // More calls than the pool has connections, of which the tables may keep only one waiting.
    await Promise.all(Array.from({ length: 30 }, (_, index) => call(order(index))));
    expect(await rig.sales()).toHaveLength(31);
    expect(events("storeError")).toMatchObject(Array(31).fill({ operation: "ledger" }));
    expect([events("succeeded").length, events("observed")]).toEqual([31, []]);

    await blocker.query("rollback");
    blocker.release();
    let count = 0;
    await until(() => call(order(`later ${count++}`)).then(async () => (await rig.claims()).length > 0));
    expect(rig.callbacks()).toBe(31 + count);
  });
});

test("a guest's once writes no row, and its step needs a caller", async () => {
  const ledger = newLedger();
  const options = {
    ledger,
    mode: "observe",
    rules: { "Mutation.*": { ttlMs: 60_000, onDuplicate: "REPLAY" } },
  };
  const [first, second] = [1, 2].map(() => guarded("type Mutation { signUp: Json }", options));
  const writes = { caller: undefined, resolve: (_args, info) => ledger.once(info, () => "written") };
  const charges = { caller: undefined, resolve: (_args, info) => claimOf(info).step("charge", () => 1) };

  expect([await first.call("signUp", writes), await second.call("signUp", writes)]).toEqual([
    "written",
    "written",
  ]);
  expect(second.events("observed")).toEqual([]);
  expect(await second.call("signUp", charges)).toBe("CALLER_REQUIRED");
});
