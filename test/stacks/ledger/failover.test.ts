// The errors of a failover, of a pooler, and of a host that restricts its catalog.
import { describe, expect, test } from "vitest";
import { ledgerSql } from "../../../src/dedupe/sql.js";
import { PG } from "../../ledger/stack.js";
import { loadFirst, ownRig, unavailable } from "../../ledger/suite/rig.js";
import { newDatabase } from "../../support/database.js";
import { startMysql } from "../../support/mysql.js";
import { startPgBouncer } from "../../support/pgbouncer.js";
import { query } from "../../support/postgres.js";
import { missing } from "../../support/programs.js";
import { startProxy, type TcpProxy } from "../../support/proxy.js";
import { KNEX_MYSQL, KYSELY_MYSQL, PRISMA_POSTGRES, stacksOn } from "./stacks.js";

const TEA = 'replay(item: "tea")';
const nameOf = (url: string): string => new URL(url).pathname.slice(1);

loadFirst(stacksOn("postgres"));

describe.skipIf(missing("postgres")).each(stacksOn("postgres"))("through $name", (stack) => {
  test("a demoted primary is an outage", async (t) => {
    async function route(url: string) {
      await query(url, `alter database ${nameOf(url)} set default_transaction_read_only = on`);
      return url;
    }
    const rig = await ownRig(t, stack, { route });

    expect([await rig.call(TEA), rig.callbacks()]).toEqual(["DEDUPE_UNAVAILABLE", 0]);
  });

  test("a cancelled statement is an outage, but the callback's own timeout and mistakes are not", async (t) => {
    const rig = await ownRig(t, stack);
    const cancel = (tx) => rig.raw(tx, "select pg_cancel_backend(pg_backend_pid()), pg_sleep(10)::text");
    async function timeOut(tx) {
      await rig.raw(tx, "select set_config('statement_timeout', '50', true)");
      await rig.raw(tx, "select pg_sleep(10)::text");
    }
    const unbound = (tx) => rig.raw(tx, "select $1::text");

    expect(await rig.call(TEA, { finish: cancel })).toBe("DEDUPE_UNAVAILABLE");
    for (const finish of [timeOut, unbound])
      expect((await rig.server().error(TEA, { finish })).extensions).toEqual({});
  });
});

describe.skipIf(missing("postgres", "pgbouncer")).each([PG, PRISMA_POSTGRES])(
  "$name behind PgBouncer",
  (stack) => {
    test("is told to retry when the pooler loses its server", async (t) => {
      let proxy: TcpProxy;
      async function route(url: string) {
        proxy = await startProxy(Number(new URL(url).port));
        return startPgBouncer(proxy.reroute(url));
      }
      t.onTestFinished(() => proxy.stop());
      const rig = await ownRig(t, stack, { route });
      function finish(tx) {
        proxy.dropResponseTo(/select 42/);
        return rig.raw(tx, "select 42");
      }

      expect([await rig.call(TEA, { finish }), await rig.call(TEA)]).toEqual([
        "DEDUPE_UNAVAILABLE",
        "tea #2",
      ]);
    });
  },
);

describe.skipIf(unavailable(PG))("the search for commits that write nothing", () => {
  const idle = (rig) => ({ resolve: (_args, info) => rig.ledger.once(info, () => "nothing") });

  test("works where pg_locks is revoked", async (t) => {
    async function route(url: string) {
      const username = `app_of_${nameOf(url)}`;
      await query(
        url,
        `create role ${username} login; grant all on all tables in schema public to ${username};
        revoke select on pg_locks from public; revoke execute on function pg_lock_status() from public`,
      );
      return Object.assign(new URL(url), { username }).href;
    }
    const rig = await ownRig(t, PG, { route });
    const { call, warnings } = rig.server();
    for (const item of ["a", "b", "c"])
      expect(await call(`forever(item: "${item}")`, idle(rig))).toBe("nothing");

    expect([await call(TEA), warnings()]).toEqual(["tea #1", ["NOTHING_WRITTEN"]]);
  });

  test("fails no call on a partitioned table, where it cannot tell", async (t) => {
    const tables = [
      `${ledgerSql("postgres")[0]} partition by hash (digest)`,
      "create table part partition of dedupe_claims for values with (modulus 1, remainder 0)",
    ];
    const rig = await ownRig(t, PG, { url: await newDatabase("postgres"), tables });

    expect([await rig.call(TEA), await rig.call(TEA)]).toEqual(["tea #1", "tea #1"]);
  });
});

test.skipIf(missing("mysql"))("a MySQL primary that has been made read-only is an outage", async (t) => {
  // The setting is the whole server's.
  const mysql = await startMysql();
  t.onTestFinished(() => mysql.stop());
  const url = await mysql.createDatabase();
  const rigs = [];
  for (const stack of [...stacksOn("mysql"), KNEX_MYSQL, KYSELY_MYSQL])
    rigs.push(await ownRig(t, stack, { url }));
  await rigs[0].exec("set global super_read_only = on");

  for (const rig of rigs) expect(await rig.call(TEA), rig.stack.name).toBe("DEDUPE_UNAVAILABLE");
});
