import { defineConfig } from "vitest/config";

export default defineConfig({
  // Without the alias, Vite loads graphql's ESM build beside the CommonJS one that dependencies load.
  resolve: { alias: [{ find: /^graphql$/, replacement: "graphql/index.js" }] },
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/global-setup.ts",
    setupFiles: "test/support/file-setup.ts",
    testTimeout: 60_000,
    hookTimeout: 120_000,
  },
});
