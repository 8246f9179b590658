// The built /testing entry under other test runners, and on a `dedupe` from the other module format.
import { expect, test } from "vitest";
import { tool } from "../../package/packed.js";
import { startProcess } from "../../support/processes.js";
import { projectWithInstalledCore } from "./installed-core.js";

/** One test that passes and one that fails, for a mutation with no database guard. */
const TESTS = `
  const dedupe = createDedupe({ store: memoryStore() });
  const sdl = 'type Query { ok: Int } type Mutation { add(n: Int): Int @dedupe(keys: ["n"]) }';
  const schema = dedupe.apply(buildSchema(dedupe.typeDefs + sdl));
  let rows = 0;
  const send = (n) => graphql({ schema, source: "mutation { add(n: " + n + ") }", rootValue: { add: () => ++rows } });
  const options = { dedupe, send, count: () => rows };
  test("right", () => assertWritesOnce({ ...options, scenarios: ["distinct", "race", "retry"] }));
  test("wrong", () => assertWritesOnce(options));`;

const underNodeTest = (library: string, kit: string): string => `
  import { createRequire } from "node:module";
  import { test } from "node:test";
  const require = createRequire(import.meta.url);
  const { buildSchema, graphql } = require("graphql");
  const { createDedupe, memoryStore } = await ${library}("@graphql-dedupe/core");
  const { assertWritesOnce } = await ${kit}("@graphql-dedupe/core/testing");
  ${TESTS}`;

const project = projectWithInstalledCore({
  "package.json": "{}",
  "jest.test.js": `
    const { buildSchema, graphql } = require("graphql");
    const { createDedupe, memoryStore } = require("@graphql-dedupe/core");
    const { assertWritesOnce } = require("@graphql-dedupe/core/testing");
    ${TESTS}`,
  "imported-kit.mjs": underNodeTest("require", "import"),
  "required-kit.mjs": underNodeTest("import", "require"),
});

test.each([
  ["Jest", [tool("jest"), "--colors=false"], /Tests: +1 failed, 1 passed/],
  ["node:test, imported", ["--test-reporter=tap", "imported-kit.mjs"], /# pass 1\n# fail 1/],
  ["node:test, required", ["--test-reporter=tap", "required-kit.mjs"], /# pass 1\n# fail 1/],
])("%s passes a right mutation, and shows why a wrong one fails", async (_, args, totals) => {
  const runner = startProcess(process.execPath, args, { cwd: project });
  expect(await runner.exited).toBe(1);
  expect(runner.output()).toMatch(totals);
  expect(runner.output()).toContain(
    "storeLost: A repeat that found the store empty: expected no change, but got +1.",
  );
  expect(runner.output()).toContain("Likely cause: Mutation.add has no database guard");
});
