// The sweep beside an idle pool and a dead connection. Its waits take seconds, so the tests run side by side.
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { PG } from "../../ledger/stack.js";
import { ownRig } from "../../ledger/suite/rig.js";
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

describe.skipIf(missing("postgres")).concurrent("the sweep", () => {
  test("backs off while it finds nothing, so that an idle pool closes and its process exits", async (t) => {
    const { url } = await ownRig(t, PG);
    const args = ["--import", "tsx", "--input-type=module", "--eval", IDLE_PROCESS, url];
    const child = startProcess(process.execPath, args, { cwd: fileURLToPath(new URL(".", import.meta.url)) });

    // The process's own query, and the sweeps of its first and fifth second.
    expect([await child.exited, child.output()]).toEqual([0, "query\n".repeat(3)]);
  });

  test.for([PG, stackNamed("Knex on PostgreSQL")])(
    "outlives a half-open connection, on $name",
    async (stack, t) => {
      let proxy: TcpProxy;
      async function route(url: string) {
        proxy = await startProxy(Number(new URL(url).port));
        return proxy.reroute(url);
      }
      const rig = await ownRig(t, stack, { route });
      t.onTestFinished(() => proxy.cut());
      await rig.raw(rig.db, "select 1");
      proxy.freeze();
      await rig.exec("insert into dedupe_claims values ('due', '', null, 1, 1)");
      const server = rig.server();
      await until(async () => (await rig.claims()).length === 0, { timeoutMs: 50_000 });

      expect(server.warnings()).toEqual(["LEDGER_SWEEP_FAILED"]);
      // pg's own timeout has given the dead connection up.
      if (stack === PG) await until(() => rig.db.totalCount === 1 && rig.db.idleCount === 1);
      await server.dedupe.close();
      if (stack === PG) rig.db.on("error", () => {});
    },
  );
});
