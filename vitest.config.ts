import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { node22Pool } from "./test/support/node-22-pool.js";

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const ONLY_ON_17 = "test/**/*.graphql-17.test.ts";
const common = { setupFiles: "test/support/file-setup.ts", testTimeout: 60_000, hookTimeout: 120_000 };

const graphql16 = {
  // Without the alias, Vite loads graphql's ESM build beside the CommonJS one that dependencies load.
  resolve: { alias: [{ find: /^graphql$/, replacement: "graphql/index.js" }] },
  test: {
    ...common,
    name: "graphql-16",
    include: ["test/**/*.test.ts"],
    exclude: [ONLY_ON_17, "**/node_modules/**"],
  },
};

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
    pool: node22Pool,
    execArgv: ["--import", here("test/support/graphql-17-hook.js")],
  },
};

export default defineConfig({
  test: {
    globalSetup: "test/support/global-setup.ts",
    projects: process.argv.includes("graphql-17") ? [graphql17] : [graphql16],
  },
});
