// released.json is what the code of commit a07362e wrote to PostgreSQL, SQLite and Redis for these four calls
// on the schema of ../server.ts. Never change it: it stands for the data that users already have.
import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { redisStore } from "../../../src/dedupe/redis.js";
import { missing } from "../../support/programs.js";
import released from "./released.json" with { type: "json" };
import type { Rig } from "./rig.js";
import { fileRedis } from "./seats.js";

const RESULT = { item: "tea", at: new Date(5), cents: 7n, note: "😀 '\\" };
const ANSWERS = {
  'reject(item: "tea", note: "a")': "DUPLICATE",
  'replay(item: "tea")': RESULT,
  'keyed(item: "tea", key: "k")': RESULT,
  'book(item: "ann", seats: [1, 2])': "DUPLICATE",
};

export const releasedData = (rig: Rig) =>
  describe("what the first release stored", () => {
    async function loadRows(): Promise<void> {
      const asOfNow = (time) => (time === null ? null : Number(time) + Date.now() - released.writtenAt);
      for (const row of released.rows[rig.stack.dialect] ?? released.rows.postgres) {
        const values = [
          row.digest,
          row.fingerprint,
          row.result,
          asOfNow(row.expires_at),
          asOfNow(row.sweep_at),
        ];
        await rig.exec("insert into dedupe_claims values (?, ?, ?, ?, ?)", values);
      }
    }

    async function expectAnswers({ call }): Promise<void> {
      for (const [field, answer] of Object.entries(ANSWERS)) expect(await call(field), field).toEqual(answer);
      expect(await call('keyed(item: "milk", key: "k")')).toBe("IDEMPOTENCY_KEY_MISMATCH");
      expect(rig.callbacks()).toBe(0);
    }

    test("in the ledger still counts", async () => {
      await loadRows();
      await expectAnswers(rig.server());
    });

    test.skipIf(missing("redis"))(
      "in Redis still counts, although the ledger has no row for it",
      async (t) => {
        const redis = (await fileRedis()).connect();
        t.onTestFinished(() => redis.disconnect());
        const prefix = randomUUID();
        for (const { key, value, ttlMs } of released.redis) {
          await redis.call("SET", key.replace("dedupe", prefix), value, ...(ttlMs > 0 ? ["PX", ttlMs] : []));
        }

        await expectAnswers(rig.server({ store: redisStore(redis, { prefix, timeoutMs: 10_000 }) }));
      },
    );
  });
