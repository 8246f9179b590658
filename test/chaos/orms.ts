// The chaos run's shop on ORMs: one server on each, all on one database.
import { fileURLToPath } from "node:url";
import { ledgerSql } from "../../src/dedupe/sql.js";
import { stackNamed } from "../stacks/ledger/stacks.js";
import { readRows } from "../support/database.js";
import { startProcess, tempDir } from "../support/processes.js";
import { startServer } from "../support/server.js";
import { ordersOf } from "../support/shop.js";
import type { Launch, RigOptions } from "./rig.js";
import type { Servers } from "./run.js";

const SERVER = fileURLToPath(new URL("../stacks/chaos/server.ts", import.meta.url));

export const ORMS = {
  postgres: ["Knex on PostgreSQL", "TypeORM on PostgreSQL", "Prisma on ledgerPool", "Kysely on ledgerPool"],
  mysql: ["Knex on MySQL", "TypeORM on MySQL", "Prisma on MySQL", "Kysely on MySQL", "Drizzle on MySQL"],
};

const TABLES = [
  "create table orders (id varchar(36) primary key, note text, item_count int)",
  "create table order_items (order_id varchar(36))",
  "create index items_of_order on order_items (order_id)",
];

export function serversOnOrms({ database, oldRoot }: RigOptions): Servers {
  const names = [...ORMS[database]];
  const launch: Launch = (env) => {
    const name = names.shift();
    return startServer(env, tempDir(), oldRoot, (_args, env, _cwd, root) => {
      // The other commit may have no `ledgerPool`.
      const stack = stackNamed(root === oldRoot ? name.replace("ledgerPool", "PostgreSQL") : name);
      return startProcess(process.execPath, ["--import=tsx", SERVER], {
        env: { ...env, BUILD: root, STACK: JSON.stringify(stack) },
      });
    });
  };
  return {
    launch,
    async open({ databaseUrl }) {
      for (const statement of [...TABLES, ...ledgerSql(database)]) await readRows(databaseUrl, statement);
      return ordersOf("customer");
    },
  };
}
