// `assertWritesOnce`, on every ledger.
import { buildSchema, graphql } from "graphql";
import { describe, expect, onTestFinished, test } from "vitest";
import { createDedupe, memoryStore } from "../../../src/dedupe/index.js";
import { assertWritesOnce } from "../../../src/dedupe/testing.js";
import type { Rig } from "./rig.js";

const SDL = `type Query { ok: Int } type Mutation { sell(item: String!): Boolean @dedupe(keys: ["item"]) }`;

export function testKit(rig: Rig): void {
  function assertOf(write: (tx, item: string) => unknown, scenarios?): Promise<void> {
    const dedupe = createDedupe({ store: memoryStore(), ledger: rig.ledger });
    onTestFinished(() => dedupe.close());
    const schema = dedupe.apply(buildSchema(dedupe.typeDefs + SDL));
    const rootValue = {
      sell: ({ item }, _context, info) =>
        rig.ledger.once(info, (tx) => rig.after(write(tx, item), () => true)),
    };
    return assertWritesOnce({
      dedupe,
      send: (n) => graphql({ schema, rootValue, source: `mutation { sell(item: "${n}") }` }),
      count: async () => (await rig.sales()).length,
      scenarios,
    });
  }

  describe("assertWritesOnce", () => {
    test("passes a write through the callback's transaction", async () => {
      await assertOf(rig.insert);
      // The lone call, two distinct ones, and one for each other scenario.
      expect(await rig.sales()).toHaveLength(7);
    });

    // On SQLite a second connection could not write at all meanwhile.
    test.skipIf(rig.stack.dialect === "sqlite")("fails a write through the global client", async () => {
      // MikroORM's global manager finds the transaction by itself, so there it takes another connection.
      const outside = rig.stack.name.startsWith("MikroORM") ? rig.exec : (sql) => rig.raw(rig.db, sql);
      const write = (_tx, item) => outside(`insert into sales values ('${item}')`);
      await expect(assertOf(write, ["rollback"])).rejects.toThrow(
        "None of the writes is in the ledger's transaction",
      );
    });
  });
}
