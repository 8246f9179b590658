// A project can load four copies of the library: two packages, each in two module formats.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { exports, peerDependenciesMeta } from "../../package.json";
import { folderWith, ROOT } from "../cli/run.js";
import { missing } from "../support/programs.js";
import { startMany } from "../support/redis.js";
import { link, node, STACKS, unpack, useTarballs } from "./packed.js";

const PACKAGES = ["@graphql-dedupe/core", "graphql-dedupe"];
const ENTRIES = ["", "/redis", "/drizzle", "/sql", "/nestjs", "/otel", "/client", "/testing"];
const LINKED = [
  "graphql",
  "devalue",
  "cluster-key-slot",
  "drizzle-orm",
  "better-sqlite3",
  "ioredis",
  "@types",
];

const TYPED = (host: string, guest: string): string => `
  import type { BetterSQLite3Database } from "drizzle-orm/better-sqlite3";
  import type { NodePgDatabase } from "drizzle-orm/node-postgres";
  import { integer, sqliteTable } from "drizzle-orm/sqlite-core";
  import type { GraphQLResolveInfo } from "graphql";
  import type { Cluster, Redis } from "ioredis";
  import { createDedupe } from "${host}";
  import { memoryStore } from "${guest}";
  import { postgresLedger, sqliteLedger } from "${guest}/drizzle";
  import { DedupeInterceptor, Dedupe } from "${guest}/nestjs";
  import { otelEvents } from "${guest}/otel";
  import { redisStore } from "${guest}/redis";

  declare const sqlite: BetterSQLite3Database, postgres: NodePgDatabase;
  declare const redis: Redis | Cluster, info: GraphQLResolveInfo;
  const orders = sqliteTable("orders", { id: integer().primaryKey() });
  const ledger = sqliteLedger(sqlite);

  createDedupe<{ user: string }>({ store: redisStore(redis), ledger, caller: (context) => context.user });
  DedupeInterceptor(createDedupe({ store: memoryStore(), onEvent: otelEvents() }));
  postgresLedger(postgres).once(info, async (tx) => (await tx.execute("select 1"), 1)) satisfies Promise<number>;
  ledger.once(info, (tx) => tx.insert(orders).values({}).returning().get()).then((order) => {
    order.id satisfies number;
    // @ts-expect-error
    order.total;
  });
  // @ts-expect-error
  Dedupe({ ttlMs: "5 s" });`;

const tarballs = useTarballs();
let project: string;

beforeAll(async () => {
  const compilerOptions = { strict: true, module: "nodenext", noEmit: true, skipLibCheck: true, types: [] };
  project = folderWith({
    "package.json": "{}",
    "mixing-copies.mjs": readFileSync(new URL("mixing-copies.mjs", import.meta.url)),
    "tsconfig.json": JSON.stringify({ compilerOptions }),
    "typed.mts": TYPED(PACKAGES[0], PACKAGES[1]),
    "typed.cts": TYPED(PACKAGES[1], PACKAGES[0]),
  });
  await unpack(tarballs.core, project);
  await unpack(tarballs.server, project);
  for (const name of [...LINKED, ...Object.keys(peerDependenciesMeta)]) {
    link(project, [name], existsSync(join(ROOT, "node_modules", name)) ? ROOT : STACKS);
  }
});

async function expectOfEveryPair(answers: string[], ...args: string[]): Promise<void> {
  const byPair = JSON.parse(await node(project, "--no-warnings", "mixing-copies.mjs", ...args));
  expect(Object.keys(byPair)).toHaveLength(12);
  for (const [pair, got] of Object.entries(byPair)) expect(got, pair).toEqual(answers);
}

test("every copy has every entry, with the same exports", async () => {
  expect(Object.keys(exports)).toEqual(
    [...ENTRIES, "/directive.graphql", "/package.json"].map((path) => `.${path}`),
  );
  const script = `(async () => {
    for (const name of ${JSON.stringify(PACKAGES)}) for (const load of [require, (path) => import(path)]) {
      const entries = await Promise.all(${JSON.stringify(ENTRIES)}.map((entry) => load(name + entry)));
      console.log(entries.map((entry) => Object.keys(entry).sort().join(" ")).join(" | "));
    }
  })()`;
  const lines = (await node(project, "--no-warnings", "-e", script)).split("\n");
  expect(lines[0]).toMatch(
    /createDedupe.*\|.*redisStore.*\|.*sqliteLedger.*\|.*sqlLedger.*\| Dedupe DedupeInterceptor DedupeModule DedupeService \| otelEvents \| idempotentFetch \| assertWritesOnce$/,
  );
  expect(lines).toEqual(Array(4).fill(lines[0]));
});

test("a memory store works in another copy", () =>
  expectOfEveryPair(["1, succeeded", "DUPLICATE, rejected by store"], "store"));

test.skipIf(missing("redis"))("Redis stores work in another copy", async () => {
  const urls = (await startMany(3, {})).map(({ url }) => url);
  await expectOfEveryPair(["1, succeeded", "DUPLICATE, rejected by store"], "redis", ...urls);
});

test("a ledger refuses and replays in another copy", () =>
  expectOfEveryPair(
    ["0, succeeded", "DUPLICATE, rejected by ledger", "2, succeeded", "2, replayed by ledger"],
    "ledger",
  ));

test("a step runs once in another copy", () =>
  expectOfEveryPair(["crashed, failed", "1, succeeded"], "step"));

test("claimOf finds the call of another copy", () =>
  expectOfEveryPair(["crashed, failed", "DUPLICATE, rejected by store"], "claim"));

test("a rejection reaches onReject in another copy", () =>
  expectOfEveryPair(["-1, rejected by resolver"], "rejection"));

test("strict TypeScript gets real types from each package, and accepts their objects in the other", async () => {
  expect(await node(project, join(ROOT, "node_modules/typescript/bin/tsc"))).toBe("");
});
