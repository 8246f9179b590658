import { describe, expect, test } from "vitest";
import { fail, type Rig } from "./rig.js";

/** Sends the call again while it is told to, as a client does. A busy machine can use up the wait for a row. */
export async function retrying(send: () => Promise<unknown>): Promise<unknown> {
  for (;;) {
    const answer = await send();
    if (answer !== "DUPLICATE_IN_PROGRESS") return answer;
  }
}

export const races = (rig: Rig) =>
  describe("with no lock between them,", () => {
    const together = (fields: string[], context?: object) => {
      const servers = fields.map(() => rig.server());
      return Promise.all(fields.map((field, index) => retrying(() => servers[index].call(field, context))));
    };

    test("30 duplicates, of which the first two roll back, make one commit", async () => {
      const finish = () => (rig.callbacks() <= 2 ? fail() : "sold");
      const answers = await together(Array(30).fill('replay(item: "tea")'), { finish });

      expect(answers.sort()).toEqual([...Array(2).fill("failed"), ...Array(28).fill("sold")]);
      expect([rig.callbacks(), await rig.sales()]).toEqual([3, ["tea"]]);
      expect(await rig.claims()).toHaveLength(1);
    });

    test("calls with crossed keys make one commit, and none deadlocks", async () => {
      const orders = ["[1, 2, 3]", "[3, 2, 1]", "[2, 3, 1]", "[3, 1]", "[1, 3]", "[4, 3, 1]"];
      const fields = [...orders, ...orders].map((seats) => `seats(item: "row", seats: ${seats})`);
      const answers = await together(fields, { finish: () => (rig.callbacks() === 1 ? fail() : "sold") });

      expect(answers.sort()).toEqual([...Array(10).fill("DUPLICATE"), "failed", "sold"]);
      expect(await rig.sales()).toEqual(["row"]);
    });

    test("edits of a ttlMs 0 field never overlap, and leave no row", async () => {
      // Each edit writes how many sales it has seen.
      const edit = (tx) =>
        rig.after(rig.raw(tx, "select item from sales"), (seen) =>
          rig.after(rig.insert(tx, `${seen.length}`), () => "edited"),
        );
      const resolve = (_args, info) => rig.ledger.once(info, edit);

      expect(await together(Array(8).fill('mutex(item: "tea")'), { resolve })).toEqual(
        Array(8).fill("edited"),
      );
      expect(await rig.sales()).toEqual([..."01234567"]);
      expect(await rig.exec("select * from dedupe_claims")).toEqual([]);
    });

    test("30 distinct calls all commit", async () => {
      const fields = Array.from({ length: 30 }, (_, item) => `reject(item: "${item}", note: "${item}")`);

      expect(await together(fields, { finish: () => "sold" })).toEqual(Array(30).fill("sold"));
      expect(await rig.sales()).toHaveLength(30);
    });
  });
