// What `npm pack` ships. It is unpacked beside links to its declared dependencies, since a real install
// would compile better-sqlite3 for minutes.
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readFileSync, renameSync, symlinkSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { publint } from "publint";
import { beforeAll, expect, test } from "vitest";
import { bin, dependencies, peerDependencies } from "../../package.json";
import { folderWith, ROOT } from "../cli/run.js";
import { reservePort } from "../support/ports.js";
import { startProcess } from "../support/processes.js";

const DECLARED = Object.keys({ ...dependencies, ...peerDependencies });
const NOT_COPIED = ["node_modules", "dist", "data", ".git", ".tools", ".env"];

let tarball: string;
let shipped: string[];

beforeAll(() => {
  // In a copy, because packing rebuilds dist/, which the other tests are running.
  const copy = folderWith({ "dist/stale.js": "", ".env": "DEDUPE_SECRET=private", "data/app.db": "" });
  cpSync(ROOT, copy, { recursive: true, filter: (path) => !NOT_COPIED.includes(relative(ROOT, path)) });
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
  const [packed] = JSON.parse(
    execFileSync("npm", ["pack", "--json", "--silent"], { cwd: copy, encoding: "utf8" }),
  );
  tarball = join(copy, packed.filename);
  shipped = packed.files.map(({ path }) => path);
});

function install(packages: string[], files: Record<string, string> = {}): string {
  const project = folderWith({ "package.json": '{ "type": "module" }', ...files });
  for (const name of packages) {
    const link = join(project, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(ROOT, "node_modules", name), link);
  }
  execFileSync("tar", ["-xzf", tarball], { cwd: project });
  renameSync(join(project, "package"), join(project, "node_modules/graphql-dedupe"));
  return project;
}

function node(project: string, ...args: string[]): string {
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd: project, encoding: "utf8" });
  expect(status, stdout + stderr).toBe(0);
  return stdout;
}

test("it holds a fresh build and the schemas, and nothing stale or private", () => {
  expect(shipped).not.toContain("dist/stale.js");
  expect([...new Set(shipped.map((path) => path.split("/")[0]))].sort()).toEqual([
    "LICENSE",
    "README.md",
    "directive.graphql",
    "dist",
    "drizzle",
    "package.json",
    "schema.graphql",
  ]);
});

test("publint has nothing to say", async () => {
  const { messages } = await publint({ pack: { tarball: new Uint8Array(readFileSync(tarball)).buffer } });
  expect(messages).toEqual([]);
});

test("its command serves and wins the race, in an empty folder", async () => {
  const project = install(DECLARED);
  const main = join(project, "node_modules/graphql-dedupe", bin["graphql-dedupe"]);
  expect(readFileSync(main, "utf8")).toMatch(/^#!\/usr\/bin\/env node\n/);
  const port = await reservePort();
  const server = startProcess(process.execPath, [main, "serve"], { cwd: project, env: { PORT: `${port}` } });
  await server.ready(() => server.output().includes("listening"));

  const race = startProcess(process.execPath, [main, "race", "--json"], {
    cwd: project,
    env: { PORT: `${port}` },
  });
  expect(await race.exited, race.output()).toBe(0);
  expect(race.output().match(/"rowsWritten": \d+/g)).toEqual(['"rowsWritten": 1', '"rowsWritten": 1']);
  expect(existsSync(join(project, "data/app.db"))).toBe(true);
  expect(await server.end("SIGTERM")).toBe(0);
});

test("the root entry works where Apollo, Drizzle, SQLite and ioredis are absent", () => {
  const light = DECLARED.filter((name) => !/apollo|fastify|drizzle|sqlite|^pg$|ioredis/.test(name));
  const project = install(light, {
    "main.js": `
      import { readFileSync } from "node:fs";
      import { buildSchema, graphql } from "graphql";
      import { createDedupe, memoryStore } from "graphql-dedupe";
      const definition = readFileSync(new URL(import.meta.resolve("graphql-dedupe/directive.graphql")), "utf8");
      const sdl = definition + "type Query { ok: Int } type Mutation { go: Int @dedupe(keys: []) }";
      const schema = createDedupe({ store: memoryStore() }).apply(buildSchema(sdl));
      console.log(JSON.stringify(await graphql({ schema, source: "mutation { a: go b: go }", rootValue: { go: 1 } })));`,
  });
  expect(JSON.parse(node(project, "main.js"))).toMatchObject({
    data: { a: 1, b: null },
    errors: [{ extensions: { code: "DUPLICATE" } }],
  });
});

test("each entry exports what the manual names, and no more", () => {
  const script = `for (const entry of ["", "/redis", "/drizzle"])
    console.log(Object.keys(await import("graphql-dedupe" + entry)).join(" "))`;
  expect(
    node(install(DECLARED, { "main.js": script }), "main.js")
      .trim()
      .split("\n"),
  ).toEqual([
    "claimOf createDedupe looseText memoryStore",
    "quorumStore redisStore",
    "postgresDedupeClaims postgresLedger sqliteDedupeClaims sqliteLedger",
  ]);
});

test("a strict TypeScript project gets real types from every entry", () => {
  const compilerOptions = { strict: true, module: "nodenext", noEmit: true, skipLibCheck: true, types: [] };
  const project = install(DECLARED, {
    "tsconfig.json": JSON.stringify({ compilerOptions }),
    "main.ts": `
      import type { BetterSQLite3Database } from "drizzle-orm/better-sqlite3";
      import type { NodePgDatabase } from "drizzle-orm/node-postgres";
      import { integer, sqliteTable } from "drizzle-orm/sqlite-core";
      import type { GraphQLResolveInfo } from "graphql";
      import { claimOf, createDedupe } from "graphql-dedupe";
      import { postgresLedger, sqliteLedger } from "graphql-dedupe/drizzle";
      import { redisStore } from "graphql-dedupe/redis";
      import type { Cluster, Redis } from "ioredis";

      declare const sqlite: BetterSQLite3Database, postgres: NodePgDatabase;
      declare const redis: Redis | Cluster, info: GraphQLResolveInfo;
      const orders = sqliteTable("orders", { id: integer().primaryKey() });
      const ledger = sqliteLedger(sqlite);

      createDedupe<{ user: string }>({ store: redisStore(redis), ledger, caller: (context) => context.user });
      const order = await ledger.once(info, (tx) => tx.insert(orders).values({}).returning().get());
      order.id satisfies number;
      (await postgresLedger(postgres).once(info, async (tx) => (await tx.execute("select 1"), 1))) satisfies number;

      // @ts-expect-error
      order.total;
      // @ts-expect-error
      createDedupe({ store: redisStore(redis), leaseMs: "5 s" });
      // @ts-expect-error
      redisStore("redis://");
      // @ts-expect-error
      claimOf(info).duplicate("email");`,
  });
  expect(node(project, join(ROOT, "node_modules/typescript/bin/tsc"))).toBe("");
});
