// @graphql-dedupe/core, installed from its tarball as a user would, under the tools that users have.
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { beforeAll, describe, expect, test } from "vitest";
import { folderWith, ROOT } from "../cli/run.js";
import { startProcess, tempDir } from "../support/processes.js";
import { missing, programPath } from "../support/programs.js";
import {
  asTested,
  expectCleanPackage,
  expectLiveLinks,
  filesOf,
  INSTALL_TIMEOUT_MS,
  node,
  npmInstall,
  readJson,
  STACKS,
  succeed,
  tool,
  useTarballs,
} from "./packed.js";

const CORE = "@graphql-dedupe/core";

/** Sends one mutation twice. The replayed Date shows that devalue, which has no CommonJS build, works. */
const SEND_TWICE = `
  async function sendTwice() {
    const dedupe = createDedupe({ store: memoryStore(), caller: () => "ada", authorize: false });
    const sdl = "type Query { ok: Int } type Mutation { go: Float @dedupe(keys: [], onDuplicate: REPLAY) }";
    const schema = dedupe.apply(buildSchema(dedupe.typeDefs + sdl));
    let runs = 0;
    const send = () => graphql({ schema, source: "mutation { go }", rootValue: { go: () => new Date(++runs) } });
    const answers = JSON.stringify([await send(), await send()]);
    await dedupe.close();
    return answers;
  }`;
const ONE_RUN = '[{"data":{"go":1}},{"data":{"go":1}}]';

const IMPORTS = `
  import { buildSchema, graphql } from "graphql";
  import { createDedupe, memoryStore } from "${CORE}";
  import "${CORE}/redis";
  import "${CORE}/sql";`;
const REQUIRES = `
  const { buildSchema, graphql } = require("graphql");
  const { createDedupe, memoryStore } = require("${CORE}");
  require("${CORE}/redis");
  require("${CORE}/sql");`;

const TYPED = `
  import { claimOf, createDedupe, memoryStore } from "${CORE}";
  import { idempotentFetch } from "${CORE}/client";
  import { redisStore } from "${CORE}/redis";
  import { ledgerSql, postgresStore } from "${CORE}/sql";
  import { assertWritesOnce } from "${CORE}/testing";
  import type { GraphQLResolveInfo } from "graphql";

  declare const info: GraphQLResolveInfo;
  createDedupe<{ user: string }>({ store: memoryStore(), caller: (context) => context.user });
  // @ts-expect-error
  createDedupe({ store: memoryStore(), leaseMs: "5 s" });
  // @ts-expect-error
  claimOf(info).duplicate("email");
  // @ts-expect-error
  redisStore("redis://");
  idempotentFetch({ operations: ["Order"], user: () => "ada", storage: sessionStorage }) satisfies typeof fetch;
  // @ts-expect-error
  idempotentFetch({ operations: ["Order"] });
  // @ts-expect-error
  postgresStore("postgres://");
  const dedupe = createDedupe({ store: memoryStore() });
  assertWritesOnce({ dedupe, send: (n) => n.toFixed(), count: async () => ({ orders: 1 }), scenarios: ["race"] });
  // @ts-expect-error
  assertWritesOnce({ dedupe, send: () => {}, count: () => 1, scenarios: ["crash"] });
  // @ts-expect-error
  ledgerSql("oracle");`;

const FILES = {
  "package.json": "{}",
  "main.mjs": `${IMPORTS}${SEND_TWICE} sendTwice().then(console.log);`,
  "main.cjs": `${REQUIRES}${SEND_TWICE} sendTwice().then(console.log);`,
  "main.test.js": `${REQUIRES}${SEND_TWICE} test("one run", async () => expect(await sendTwice()).toBe('${ONE_RUN}'));`,
  "typed.mts": TYPED,
  "typed.cts": TYPED,
};

const tarballs = useTarballs();

async function expectBothFormatsToRun(project: string, executable = process.execPath): Promise<void> {
  expect(await succeed(project, [executable, "main.mjs"])).toBe(ONE_RUN);
  expect(await succeed(project, [executable, "main.cjs"])).toBe(ONE_RUN);
}

const installedIn = (project: string): [string, { hasInstallScript?: boolean }][] =>
  Object.entries(readJson(project, "node_modules/.package-lock.json").packages);

const filesUnder = (folder: string): string[] =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

test("it holds a fresh build of the library, and nothing of the server", async () => {
  const files = await filesOf(tarballs.core);
  expect(files).not.toContain("dist/dedupe/stale.js");
  expect(files.filter((path) => /\.env$|node_modules/.test(path))).toEqual([]);
  expect(files).toContain("dist/commonjs/LICENSE-devalue");
  expect([...new Set(files.map((path) => /^(dist\/)?[^/]+/.exec(path)[0]))].sort()).toEqual([
    "CHANGELOG.md",
    "LICENSE",
    "README.md",
    "directive.graphql",
    "dist/commonjs",
    "dist/dedupe",
    "docs",
    "examples",
    "package.json",
  ]);
});

test("every link in its manual leads to a file in it", () => expectLiveLinks(tarballs.core));

test("publint and attw have nothing to say", () => expectCleanPackage(tarballs.core));

describe("installed by npm beside graphql alone", () => {
  let project: string;
  beforeAll(async () => {
    project = folderWith(FILES);
    await npmInstall(project, [asTested("graphql"), tarballs.core]);
  }, INSTALL_TIMEOUT_MS);

  test("it adds at most 5 packages and 2 MB, with no install script and nothing native", () => {
    const added = installedIn(project).filter(([path]) => path !== "node_modules/graphql");
    const files = added.flatMap(([path]) => filesUnder(join(project, path)));
    expect(added.map(([path]) => path)).toContain(`node_modules/${CORE}`);
    expect(added.length).toBeLessThanOrEqual(5);
    expect(files.reduce((bytes, file) => bytes + statSync(file).size, 0)).toBeLessThan(2_000_000);
    expect(added.filter(([, { hasInstallScript }]) => hasInstallScript)).toEqual([]);
    expect(files.filter((file) => /\.(node|gyp)$/.test(file))).toEqual([]);
  });

  test("it works by import and by require", () => expectBothFormatsToRun(project));

  test("the directive's definition is an entry", async () => {
    const path = await node(project, "-p", `require.resolve("${CORE}/directive.graphql")`);
    expect(readFileSync(path, "utf8")).toContain("directive @dedupe(");
  });

  test("it works under Jest with no configuration", async () => {
    expect(await node(project, tool("jest"), "--colors=false")).toMatch(/Tests: +1 passed/);
  });

  test.each([
    ["main.mjs", "esm"],
    ["main.mjs", "cjs"],
    ["main.cjs", "cjs"],
  ] as const)("%s, bundled by esbuild as %s, runs with no node_modules", async (entry, format) => {
    const outfile = join(tempDir(), format === "esm" ? "bundle.mjs" : "bundle.cjs");
    const options = { absWorkingDir: project, bundle: true, platform: "node", format, outfile } as const;
    expect((await build({ entryPoints: [entry], ...options })).warnings).toEqual([]);
    expect(await node(tempDir(), outfile)).toBe(ONE_RUN);
  });

  // TypeScript 7 no longer has node10.
  const typescript5 = join(STACKS, "node_modules/typescript-5");
  test.each([
    ["node16", "node16", typescript5],
    ["bundler", "preserve", typescript5],
    ["node10", "commonjs", typescript5],
    ["nodenext", "nodenext", join(ROOT, "node_modules/typescript")],
  ])("strict TypeScript gets real types under %s", async (moduleResolution, module, typescript) => {
    // skipLibCheck stays off, so that a declaration that needs an absent package is an error.
    const strict = { strict: true, noEmit: true, skipDefaultLibCheck: true, types: [] };
    const compilerOptions = { ...strict, target: "es2022", module, moduleResolution, lib: ["es2022", "dom"] };
    writeFileSync(join(project, "tsconfig.json"), JSON.stringify({ compilerOptions }));
    expect(await node(project, join(typescript, "bin/tsc"))).toBe("");
  });
});

describe("installed beside graphql 16.6, its least version", () => {
  let project: string;
  beforeAll(async () => {
    const entries = Object.keys(readJson(ROOT, "package.json").exports).filter((path) =>
      /^\.[\w/]*$/.test(path),
    );
    const all = entries
      .map((path, index) => `export * as entry${index} from "${CORE}${path.slice(1)}";`)
      .join("\n");
    project = folderWith({ ...FILES, "all.mts": all, "all.cts": all });
    await npmInstall(project, [asTested("graphql-16.6", STACKS).replace("-16.6", ""), tarballs.core]);
  }, INSTALL_TIMEOUT_MS);

  test("it works by import and by require", () => expectBothFormatsToRun(project));

  test.each([
    ["node", "commonjs"],
    ["node16", "node16"],
  ])("TypeScript 4.9 reads the types of every entry under %s", async (moduleResolution, module) => {
    const strict = { strict: true, noEmit: true, skipDefaultLibCheck: true, types: [] };
    const compilerOptions = { ...strict, target: "es2020", module, moduleResolution, lib: ["es2020", "dom"] };
    writeFileSync(join(project, "tsconfig.json"), JSON.stringify({ compilerOptions }));
    const tsc = startProcess(process.execPath, [join(STACKS, "node_modules/typescript-4.9/bin/tsc")], {
      cwd: project,
    });
    await tsc.exited;
    // Two entries import an optional peer, which is absent: which TypeScript its types need is its own affair.
    const errors = tsc.output().trim().split("\n");
    const absent = errors.map((error) => /TS2307: Cannot find module '([^/']+)/.exec(error)?.[1] ?? error);
    expect([...new Set(absent)].sort()).toEqual(["drizzle-orm", "rxjs"]);
  });
});

test("it works under pnpm", { timeout: INSTALL_TIMEOUT_MS }, async () => {
  const project = folderWith(FILES);
  const strict = ["--strict-peer-dependencies", "--config.hoist=false", "--store-dir", tempDir()];
  await node(project, tool("pnpm"), "add", ...strict, asTested("graphql"), tarballs.core);
  await expectBothFormatsToRun(project);
});

test.skipIf(missing("node-22"))("it works beside graphql 17", { timeout: INSTALL_TIMEOUT_MS }, async () => {
  const project = folderWith(FILES);
  await npmInstall(project, [asTested("graphql-17", STACKS).replace("-17", ""), tarballs.core]);
  await expectBothFormatsToRun(project, programPath("node-22"));
});

test.each([
  ["0.45", asTested("drizzle-orm")],
  ["1.0", asTested("drizzle-orm-1", STACKS).replace("-1@", "@")],
])(
  "it uses the project's own Drizzle %s, and needs no driver",
  { timeout: INSTALL_TIMEOUT_MS },
  async (_, drizzle) => {
    const project = folderWith({ "package.json": "{}" });
    await npmInstall(project, [asTested("graphql"), drizzle, tarballs.core]);
    const paths = installedIn(project).map(([path]) => path);
    expect(paths.filter((path) => /drizzle|pg|sql/.test(path))).toEqual(["node_modules/drizzle-orm"]);

    for (const load of ["import", "require"]) {
      const script = `(async () => {
      const { PgTable } = await ${load}("drizzle-orm/pg-core");
      const { postgresDedupeClaims } = await ${load}("${CORE}/drizzle");
      console.log(postgresDedupeClaims instanceof PgTable);
    })()`;
      expect(await node(project, "-e", script)).toBe("true");
    }
  },
);
