import { expect, test } from "vitest";
import { pay, payments, TIMEOUT } from "../../ledger/suite/provider.js";
import { retrying } from "../../ledger/suite/races.js";
import { ownRig, type Rig } from "../../ledger/suite/rig.js";
import { newDatabase } from "../../support/database.js";
import { missing } from "../../support/programs.js";
import { KNEX_MYSQL, stacksOn } from "./stacks.js";

for (const dialect of ["postgres", "mysql", "sqlite"] as const) {
  const skip = dialect !== "sqlite" && missing(dialect);

  test(`all ledgers on one ${dialect} database replay each other's results and steps`, {
    skip,
  }, async (t) => {
    const url = await newDatabase(dialect);
    const rigs: Rig[] = [];
    for (const stack of stacksOn(dialect)) rigs.push(await ownRig(t, stack, { url, connections: 2 }));

    for (const [index, writer] of rigs.entries()) {
      const { name } = writer.stack;
      const result = { name, at: new Date(5), cents: 7n, note: "😀 '\\?$1" };
      await writer.call(`replay(item: "${name}")`, { finish: () => result });
      for (const reader of rigs) {
        expect(await reader.call(`replay(item: "${name}")`), reader.stack.name).toEqual(result);
      }

      const [first, second] = [writer, rigs.at(index - 1)].map(payments);
      await first.call(pay({ item: name, key: name }), TIMEOUT);
      const paid = await second.call(pay({ item: name, key: name }));
      expect(await first.call(pay({ item: name, key: name }))).toEqual(paid);
      expect([paid[0], second.keys]).toEqual(["charge 1", first.keys]);
    }
    expect(await rigs[0].sales()).toHaveLength(2 * rigs.length);

    // Two connections to one SQLite file cannot wait for each other inside one process.
    if (dialect === "sqlite") return;
    const answers = await Promise.all(
      rigs.map((rig) => retrying(() => rig.call('replay(item: "tea")', { finish: () => rig.stack.name }))),
    );
    expect([new Set(answers).size, (await rigs[0].sales()).length]).toEqual([1, 2 * rigs.length + 1]);
  });
}

test.skipIf(missing("mysql"))("a result stored over a latin1 connection replays whole", async (t) => {
  const url = await newDatabase("mysql");
  const latin1 = await ownRig(t, KNEX_MYSQL, { url: `${url}?charset=latin1` });
  const utf8 = await ownRig(t, KNEX_MYSQL, { url });
  expect(await latin1.raw(latin1.db, "select @@character_set_client as name")).toEqual([{ name: "latin1" }]);

  await latin1.call('replay(item: "tea")', { finish: () => "é 漢字 😀" });
  for (const reader of [latin1, utf8]) expect(await reader.call('replay(item: "tea")')).toBe("é 漢字 😀");
});
