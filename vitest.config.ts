import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { nodePool } from "./test/support/node-pool.js";
import { install, missing, NODE_BUILDS, type NodeBuild } from "./test/support/programs.js";
import { SlowestFirst, slowestFiles } from "./test/support/schedule.js";

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

const ONLY_ON_17 = "test/**/*.graphql-17.test.ts";
const ONLY_ON_OLDEST = "test/stacks/oldest.test.ts";
/** The files that lean most on graphql and on ioredis. */
const ALSO_ON_OLDEST = [
  "test/library/{apply,middleware,replay,results,rules}.test.ts",
  "test/stores/{cluster,outage}.test.ts",
];
/** The library, the client, and a store and a ledger on the network. better-sqlite3 is built for one Node only. */
const ALSO_ON_NEWER_NODES = [
  "test/library/**/*.test.ts",
  "test/client/rules/*.test.ts",
  "test/stores/outage.test.ts",
  "test/ledger/postgres-suite.test.ts",
];
/** The files that need no build and nothing from test/stacks. */
const QUICK = [
  "test/library/**/*.test.ts",
  "test/ledger/overlapping-tries.test.ts",
  "test/ledger/sqlite-suite.test.ts",
  "test/ledger/state.test.ts",
  "test/client/rules/*.test.ts",
  "test/stores/memory.test.ts",
  "test/chaos/history.test.ts",
  "test/simulation/simulation.test.ts",
];

const common = {
  setupFiles: "test/support/file-setup.ts",
  testTimeout: 60_000,
  hookTimeout: 120_000,
  // Tests read the library's warnings from its events.
  execArgv: ["--disable-warning=DedupeWarning"],
};
// Most files wait more than they compute, so one more runs than there are cores.
const maxWorkers = availableParallelism() + 1;

/** The payments recipe imports the library as a user does. For tsx, the `paths` of tsconfig.json do the same. */
const libraryForRecipe = {
  name: "library-for-recipe",
  enforce: "pre" as const,
  resolveId: (id: string, importer = "") =>
    id === "@graphql-dedupe/core" && importer.startsWith(here("examples/payments"))
      ? here("dist/dedupe/index.js")
      : undefined,
};

const graphql16 = {
  plugins: [libraryForRecipe],
  // Without the alias, Vite loads graphql's ESM build beside the CommonJS one that dependencies load.
  resolve: { alias: [{ find: /^graphql$/, replacement: "graphql/index.js" }] },
  test: {
    ...common,
    name: "graphql-16",
    include: ["test/**/*.test.ts"],
    exclude: [ONLY_ON_17, ONLY_ON_OLDEST, "test/vendure/**", "**/node_modules/**"],
  },
};

const onNode = (node: NodeBuild) => ({ pool: nodePool(node), env: { TEST_ON_OTHER_NODE: "true" } });

const graphql17 = {
  // The alias serves the files that Vite loads, and the hook those that Node loads.
  resolve: {
    alias: [{ find: /^graphql$/, replacement: here("test/stacks/node_modules/graphql-17/index.mjs") }],
  },
  test: {
    ...common,
    name: "graphql-17",
    include: ["test/library/**/*.test.ts", ONLY_ON_17],
    exclude: ["**/node_modules/**"],
    ...onNode("node-22"),
    execArgv: [...common.execArgv, "--import", here("test/support/graphql-17-hook.js")],
  },
};

/** The least versions that the manual names. TypeORM's is a stack of the ledger's suite, and TypeScript's is in test/package. */
const oldest = {
  resolve: {
    alias: [
      { find: /^graphql$/, replacement: here("test/stacks/node_modules/graphql-16.6/index.js") },
      { find: /^ioredis$/, replacement: here("test/stacks/oldest-ioredis.js") },
    ],
  },
  test: {
    ...common,
    name: "oldest",
    include: [ONLY_ON_OLDEST, ...ALSO_ON_OLDEST],
    // Loaded by Vite, they get the alias too.
    server: { deps: { inline: [/@graphql-tools/] } },
  },
};

const onNewerNode = (node: NodeBuild) => ({
  resolve: graphql16.resolve,
  test: { ...common, name: node, include: ALSO_ON_NEWER_NODES, ...onNode(node) },
});

const quick = {
  resolve: graphql16.resolve,
  test: {
    ...graphql16.test,
    name: "quick",
    include: QUICK,
    maxWorkers,
    env: { TEST_WITHOUT_PROGRAMS: "true" },
  },
};

const vendure = {
  test: { ...common, include: ["test/vendure/*.test.ts"], globalSetup: "test/support/global-setup.ts" },
};

export default defineConfig(({ mode }) => {
  if (mode === "vendure") return vendure;
  if (mode === "quick") return quick;
  // Here and not in the global set-up, because it decides which projects there are.
  for (const node of NODE_BUILDS) install(node);
  const onOtherNodes = NODE_BUILDS.filter((node) => !missing(node)).map((node) =>
    node === "node-22" ? graphql17 : onNewerNode(node),
  );
  return {
    test: {
      globalSetup: "test/support/global-setup.ts",
      projects: [graphql16, oldest, ...onOtherNodes],
      maxWorkers,
      sequence: { sequencer: SlowestFirst },
      reporters: ["default", slowestFiles],
    },
  };
});
