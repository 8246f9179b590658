// The sweep beside an idle pool, another sweep and a dead connection.
// Its waits take seconds, so the tests run side by side.
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { PG } from "../../ledger/stack.js";
import { loadFirst, ownRig, type Rig } from "../../ledger/suite/rig.js";
import { countLockWaiters, lockWaiters } from "../../support/postgres.js";
import { startProcess } from "../../support/processes.js";
import { missing } from "../../support/programs.js";
import { startProxy, type TcpProxy } from "../../support/proxy.js";
import { until } from "../../support/until.js";
import { stackNamed } from "./stacks.js";

const source = (path: string): string =>
  JSON.stringify(new URL(`../../../src/dedupe/${path}`, import.meta.url).href);

const IDLE_PROCESS = `
  import pg from "pg";
  import { createDedupe, memoryStore } from ${source("index.ts")};
  import { pgLedger } from ${source("sql.ts")};
  const pool = new pg.Pool({ connectionString: process.argv[1] });
  pool.on("acquire", () => console.log("query"));
  createDedupe({ store: memoryStore(), ledger: pgLedger(pool) });
  await pool.query("select 1");`;

const STACKS = [PG, stackNamed("Knex on PostgreSQL")];

/** More than two batches. */
const addDueRows = (rig: Rig) =>
  rig.exec("insert into dedupe_claims select 'due ' || n, '', null, 1, 1 from generate_series(1, 1100) n");

loadFirst(STACKS);

describe.skipIf(missing("postgres")).concurrent("the sweep", () => {
  test("backs off while it finds nothing, so that an idle pool closes and its process exits", async (t) => {
    const { url } = await ownRig(t, PG);
    const args = ["--import", "tsx", "--input-type=module", "--eval", IDLE_PROCESS, url];
    const child = startProcess(process.execPath, args, { cwd: fileURLToPath(new URL(".", import.meta.url)) });

    // The process's own query, and the sweeps of its first and fifth second.
    expect([await child.exited, child.output()]).toEqual([0, "query\n".repeat(3)]);
  });

  test.for(STACKS)(
    "takes one connection and gives no warning when servers share a ledger, on $name",
    async (stack, t) => {
      const rig = await ownRig(t, stack);
      await addDueRows(rig);
      await rig.exec("begin");
      await rig.exec("lock dedupe_claims");
      const servers = [rig.server(), rig.server(), rig.server()];
      await lockWaiters(rig.url, 1);
      await sleep(500);
      const connections = await countLockWaiters(rig.url);
      await rig.exec("rollback");
      await until(async () => (await rig.claims()).length === 0);

      expect([connections, servers.flatMap((server) => server.warnings())]).toEqual([1, []]);
    },
  );

  test.for(STACKS)("outlives a half-open connection, on $name", async (stack, t) => {
    let proxy: TcpProxy;
    async function route(url: string) {
      proxy = await startProxy(Number(new URL(url).port));
      return proxy.reroute(url);
    }
    const rig = await ownRig(t, stack, { route });
    t.onTestFinished(() => proxy.cut());
    await rig.raw(rig.db, "select 1");
    proxy.freeze();
    await addDueRows(rig);
    const server = rig.server();
    await until(async () => (await rig.claims()).length === 0, { timeoutMs: 50_000 });

    expect(server.warnings()).toEqual(["LEDGER_SWEEP_FAILED"]);
    // pg's own timeout has given the dead connection up.
    if (stack === PG) await until(() => rig.db.totalCount === 1 && rig.db.idleCount === 1);
    await server.dedupe.close();
    if (stack === PG) rig.db.on("error", () => {});
  });
});
