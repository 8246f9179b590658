// A nested transaction that a callback leaves open must neither commit, nor stay open on a connection of the pool.
import { describe, expect, test } from "vitest";
import { typeormLedger } from "../../../src/dedupe/sql.js";
import { fail, ownRig, unavailable } from "../../ledger/suite/rig.js";
import { stackNamed } from "./stacks.js";

/** Resolves once a nested transaction has begun, which then never ends. */
const leaveNested = (manager) =>
  new Promise((begun) => void manager.transaction(() => new Promise(() => begun(undefined))));

const STACKS = ["TypeORM on PostgreSQL", "TypeORM 0.3.11 on PostgreSQL", "TypeORM on MySQL"].map(stackNamed);

for (const stack of STACKS)
  describe.skipIf(unavailable(stack)).each([
    ["by default", () => undefined],
    ["under the option transaction", (db) => ({ transaction: (body) => db.transaction(body) })],
  ])(`${stack.name}, %s,`, (_how, optionsFor) => {
    test.for([
      ["throws", fail, "failed"],
      ["returns", () => "sold", "left its transaction open"],
    ])("commits nothing of a callback that %s in a nested transaction", async ([, end, answer], t) => {
      const rig = await ownRig(t, stack, { connections: 1 });
      const ledger = typeormLedger(rig.db, optionsFor(rig.db));
      const server = rig.server({ ledger });
      function sell(item, finish = (_manager) => "sold") {
        const callback = (manager) => rig.insert(manager, item).then(() => finish(manager));
        return server.call(`replay(item: "${item}")`, {
          resolve: (_args, info) => ledger.once(info, callback),
        });
      }

      // A field's first call sends more statements than its later ones.
      for (const item of ["jam", "tea"]) {
        expect(await sell(item, (manager) => leaveNested(manager).then(() => end()))).toMatch(answer);
        await rig.raw(rig.db, "insert into sales values ('outside')");
        expect(await sell(item)).toBe("sold");
      }
      expect(await rig.sales()).toEqual(["jam", "outside", "outside", "tea"]);
    });
  });
