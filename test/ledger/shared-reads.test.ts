// A flood of refusals on a permanent key must not take the user's pool.
import { expect, test } from "vitest";
import { databaseOf, ledgerOn } from "../../src/dedupe/ledger/ledger.js";
import { redisStore } from "../../src/dedupe/redis.js";
import { deferred } from "../library/harness.js";
import { missing } from "../support/programs.js";
import { until } from "../support/until.js";
import { PG } from "./stack.js";
import { ownRig } from "./suite/rig.js";
import { fileRedis } from "./suite/seats.js";

/** A server that has sold its one tea. `afterRead` runs between each read of the rows and its answer. */
async function soldOut(t, afterRead = () => {}) {
  const rig = await ownRig(t, PG, { connections: 5 });
  const database = databaseOf(rig.ledger);
  const reads = [];
  const ledger = ledgerOn({
    ...database,
    async read(digests) {
      const rows = await database.read(digests);
      reads.push(digests);
      await afterRead();
      return rows;
    },
  });
  const redis = (await fileRedis()).connect();
  t.onTestFinished(() => redis.disconnect());
  const store = redisStore(redis, { prefix: t.task.id, timeoutMs: 30_000 });
  const { call } = rig.server({ ledger, store, resolve: (_args, info) => ledger.once(info, () => "sold") });
  await call('pay(item: "tea", key: "first")');
  return { rig, call, reads };
}

const withServers = test.skipIf(missing("postgres", "redis"));

withServers(
  "1,000 refusals at once share at most 50 reads, though each has its own idempotency key",
  async (t) => {
    const { call, reads } = await soldOut(t);
    const answers = await Promise.all(
      Array.from({ length: 1000 }, (_, key) => call(`pay(item: "tea", key: "${key}")`)),
    );

    expect(new Set(answers)).toEqual(new Set(["DUPLICATE"]));
    expect(reads.length).toBeLessThanOrEqual(50);
  },
);

withServers("a call does not share a read that began before it asked", async (t) => {
  const gate = deferred();
  const { rig, call, reads } = await soldOut(t, () => gate.promise);
  const early = call('pay(item: "tea", key: "early")');
  await until(() => reads.length === 1);
  await rig.exec("delete from dedupe_claims");
  const late = call('pay(item: "tea", key: "late")');
  // Redis answers in order, so by the end of this call the late one has asked for its read.
  await call('mutex(item: "jam")');
  gate.resolve();

  expect([await early, await late]).toEqual(["DUPLICATE", "sold"]);
});
