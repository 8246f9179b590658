// released.json is what the code of commit a07362e wrote to PostgreSQL, SQLite and Redis for the calls below, on the
// schema of ../server.ts, and released-0.2.json and released-0.3.json what commits 0769345 and ed39bb5 wrote to
// PostgreSQL and Redis. Never change them: they stand for the data that users already have.
import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { claimOf } from "../../../src/dedupe/index.js";
import { redisStore } from "../../../src/dedupe/redis.js";
import { missing } from "../../support/programs.js";
import { pay, payments } from "./provider.js";
import released from "./released.json" with { type: "json" };
import extended from "./released-0.2.json" with { type: "json" };
import third from "./released-0.3.json" with { type: "json" };
import type { Rig } from "./rig.js";
import { fileRedis } from "./seats.js";

const RESULT = { item: "tea", at: new Date(5), cents: 7n, note: "😀 '\\" };
const ANSWERS = {
  'reject(item: "tea", note: "a")': "DUPLICATE",
  'replay(item: "tea")': RESULT,
  'keyed(item: "tea", key: "k")': RESULT,
  'book(item: "ann", seats: [1, 2])': "DUPLICATE",
};

async function loadRows(rig: Rig, rows, writtenAt: number, attempts = []): Promise<void> {
  const asOfNow = (time) => (time === null ? null : Number(time) + Date.now() - writtenAt);
  for (const { digest, fingerprint, result, expires_at, sweep_at } of rows) {
    const values = [digest, fingerprint, result, asOfNow(expires_at), asOfNow(sweep_at)];
    await rig.exec("insert into dedupe_claims values (?, ?, ?, ?, ?)", values);
  }
  for (const { id, started_at, state } of attempts) {
    const insert = "insert into dedupe_steps (id, started_at, state) values (?, ?, ?)";
    await rig.exec(insert, [id, asOfNow(started_at) - 60_000, state]);
  }
}

async function storeWith({ onTestFinished }, records) {
  const redis = (await fileRedis()).connect();
  onTestFinished(() => redis.disconnect());
  const prefix = randomUUID();
  for (const { key, value, ttlMs } of records)
    await redis.call("SET", key.replace("dedupe", prefix), value, ...(ttlMs > 0 ? ["PX", ttlMs] : []));
  return redisStore(redis, { prefix, timeoutMs: 10_000 });
}

class Receipt {
  toJSON() {
    return `receipt for ${this.item}`;
  }
}

class Money {
  constructor(readonly cents: number) {}
}

const payFor = (item: string) => pay({ item, key: item });

export function releasedData(rig: Rig): void {
  async function expectAnswers({ call }): Promise<void> {
    for (const [field, answer] of Object.entries(ANSWERS)) expect(await call(field), field).toEqual(answer);
    expect(await call('keyed(item: "milk", key: "k")')).toBe("IDEMPOTENCY_KEY_MISMATCH");
    expect(rig.callbacks()).toBe(0);
  }

  describe("what the first release stored", () => {
    test("in the ledger still counts", async () => {
      await loadRows(rig, released.rows[rig.stack.dialect] ?? released.rows.postgres, released.writtenAt);
      await expectAnswers(rig.server());
    });

    test.skipIf(missing("redis"))(
      "in Redis still counts, although the ledger has no row for it",
      async (t) => {
        await expectAnswers(rig.server({ store: await storeWith(t, released.redis) }));
      },
    );
  });

  describe("what release 0.2 stored", () => {
    const acme = { tenant: () => "acme", classes: { Receipt } };
    const load = () => loadRows(rig, extended.claims, extended.writtenAt, extended.steps);

    test("in the ledger still counts, for its tenant alone", async () => {
      await load();
      const { call } = rig.server(acme);
      const paid = payments(rig);

      expect(JSON.stringify(await call('replay(item: "tea")'))).toBe('"receipt for tea"');
      expect(await call('forever(item: "tea")')).toBe("DUPLICATE");
      expect(await paid.server(acme).call(payFor("paid"))).toEqual([
        { id: "ch_1", at: new Date(5) },
        "receipt 1",
      ]);
      expect([paid.keys, await rig.call('forever(item: "tea")')]).toEqual([[], "tea #1"]);
    });

    test.skipIf(missing("redis"))(
      "in Redis still counts, and a permanent key defers to its row",
      async (t) => {
        const { call } = rig.server({ ...acme, store: await storeWith(t, extended.redis) });

        expect(JSON.stringify(await call('replay(item: "tea")'))).toBe('"receipt for tea"');
        expect(await call('forever(item: "tea")')).toBe("tea #1");
      },
    );

    test("as an open attempt is finished by a retry, under the provider's old key, or by resume", async () => {
      await load();
      const { server, keys, unfinished } = payments(rig);
      const { call, dedupe } = server(acme);
      const [charged, unknown] = await unfinished();

      expect(await call(payFor("unknown"))).toEqual(["charge 1", "unknown #1"]);
      await dedupe.resume(charged.id, (info, { steps }) => rig.sell(info, steps[0].value.id));
      expect(await call(payFor("charged"))).toEqual([{ id: "ch_2", at: new Date(5) }, "ch_2 #2"]);
      expect([keys, await unfinished()]).toEqual([[unknown.steps[0].key], []]);
    });
  });

  // With a secret, which made its digests HMACs, and left its results as plain text.
  describe("what release 0.3 stored", () => {
    const money = { type: Money, encode: ({ cents }) => cents, decode: (cents) => new Money(cents) };
    const options = { secret: "old secret", classes: { Receipt, Money: money } };
    const load = () => loadRows(rig, third.claims, third.writtenAt, third.steps);

    async function expectAll(server): Promise<void> {
      await expectAnswers(server);
      expect(JSON.stringify(await server.call('replay(item: "classes")'))).toBe(
        '["receipt for tea",{"cents":250}]',
      );
    }

    test("in the ledger still counts", async () => {
      await load();
      await expectAll(rig.server(options));
      const { server, keys } = payments(rig);
      expect(await server(options).call(payFor("paid"))).toEqual([
        { id: "ch_1", at: new Date(5) },
        "receipt 1",
      ]);
      expect(keys).toEqual([]);
    });

    test.skipIf(missing("redis"))("in Redis still counts", async (t) => {
      // Only the rows of permanent keys, to which their records defer.
      const permanent = third.claims.filter(({ expires_at }) => expires_at === null);
      await loadRows(rig, permanent, third.writtenAt);
      await expectAll(rig.server({ ...options, store: await storeWith(t, third.redis) }));
    });

    test("as an open attempt is finished by a retry, under the provider's old key, or by resume", async () => {
      await load();
      const { server, keys, unfinished } = payments(rig);
      const { call, dedupe } = server(options);
      const [charged, unknown, undoing] = await unfinished();

      expect(await call(payFor("unknown"))).toEqual(["charge 1", "unknown #1"]);
      await dedupe.resume(charged.id, (info, { steps }) => rig.sell(info, steps[0].value.id));
      expect(await call(payFor("charged"))).toEqual([{ id: "ch_2", at: new Date(5) }, "ch_2 #2"]);
      expect([keys, await unfinished()]).toEqual([["f9224d44-50fd-4c71-a934-d0fdb93fcd28"], [undoing]]);
      expect(unknown.steps).toMatchObject([{ key: keys[0], done: false }]);
    });

    test("as an open attempt keeps the idempotency key of the retry that undoes it", async () => {
      await load();
      const { call } = payments(rig).server(options);
      await call(payFor("charged"), { between: (claim) => claim.undo(() => {}) });
      expect(await call(payFor("charged"))).toBe("ATTEMPT_UNDONE");
    });

    test("as an undoing attempt commits nothing, and is finished under the refund's old key", async () => {
      await load();
      const { server, keys, unfinished } = payments(rig);
      const { call, dedupe } = server(options);
      const [charged, unknown, undoing] = await unfinished();
      expect(undoing).toMatchObject({ undoing: true, steps: [{ name: "charge", done: true }] });
      expect(await call(payFor("undoing"))).toBe("ATTEMPT_UNFINISHED");

      const refunds = [];
      await dedupe.resume(undoing.id, (info, { steps }) =>
        claimOf(info).undo(({ key }) => refunds.push([steps[0].value.id, key])),
      );
      expect(refunds).toEqual([["ch_3", "0e2605f4-938e-4d69-868e-2fed764802cb"]]);
      expect([keys, await rig.sales(), await unfinished()]).toEqual([[], [], [charged, unknown]]);
    });
  });
}
