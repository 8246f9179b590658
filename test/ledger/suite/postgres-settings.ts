// What row-level security and schema-per-tenant set-ups do inside a transaction.
import { beforeAll, describe, expect, test } from "vitest";
import type { Rig } from "./rig.js";

const TEA = 'replay(item: "tea")';

export function postgresSettings(rig: Rig): void {
  if (rig.stack.dialect !== "postgres") return;

  describe("a callback", () => {
    let role: string;
    beforeAll(async () => {
      // Roles belong to the whole server, which other test files share.
      role = `clerk_of_${new URL(rig.url).pathname.slice(1)}`;
      await rig.exec(`create role ${role}; grant insert on sales to ${role}`);
      await rig.exec("create schema shop; create table shop.sales (item text)");
      await rig.exec("create table shop.dedupe_claims (like dedupe_claims including all)");
    });

    test("may take a role that cannot reach the ledger's table, and free keys under it", async () => {
      await rig.call('forever(item: "jam")');
      const finish = async (tx) => {
        await rig.raw(tx, `set local role ${role}`);
        return (await rig.raw(tx, "select current_user::text as name"))[0].name;
      };
      const forget = () => [{ field: "Mutation.forever", args: { item: "jam" } }];

      expect(await rig.call(TEA, { resolve: (_, info) => rig.sell(info, "tea", finish, { forget }) })).toBe(
        role,
      );
      expect([await rig.call(TEA), await rig.call('forever(item: "jam")')]).toEqual([role, "jam #3"]);
    });

    test("may set a search_path that hides the ledger's table behind another of its name", async () => {
      const callback = async (tx) => {
        await rig.raw(tx, "set local search_path = shop");
        await rig.raw(tx, "insert into sales values ('tea')");
        return "sold";
      };

      expect([await rig.once(TEA, callback), await rig.once(TEA, callback)]).toEqual(["sold", "sold"]);
      expect(await rig.exec("select item from shop.sales")).toEqual([{ item: "tea" }]);
      expect(await rig.exec("select * from shop.dedupe_claims")).toEqual([]);
    });

    test("keeps its role and search_path for the deferred triggers that run at the commit", async () => {
      await rig.exec(`
        create table shop.orders (item text); create table shop.audit (who text);
        grant usage on schema shop to ${role}; grant insert on shop.orders, shop.audit to ${role};
        create function shop.note() returns trigger language plpgsql
          as 'begin insert into audit values (current_user); return null; end';
        create constraint trigger note after insert on shop.orders initially deferred
          for each row execute function shop.note()`);
      const callback = async (tx) => {
        await rig.raw(tx, `set local role ${role}`);
        await rig.raw(tx, "set local search_path = shop");
        await rig.raw(tx, "insert into orders values ('tea')");
        return "sold";
      };

      expect(await rig.once(TEA, callback)).toBe("sold");
      expect(await rig.exec("select who from shop.audit")).toEqual([{ who: role }]);
    });
  });
}
