// Runs the manual's code. A section's js and ts blocks are one module; its graphql blocks are that module's `sdl`.
import { parse } from "graphql";
import { afterEach, expect, test, vi } from "vitest";
import { missing, type Program } from "../support/programs.js";
import { exampleOf } from "./example.js";
import { jobs } from "./jobs.js";
import { ledger } from "./ledger.js";
import { codeOf, SECTIONS } from "./markdown.js";
import { payments } from "./payments.js";
import { recipes } from "./recipes.js";
import { reference } from "./reference.js";
import { RUN_ELSEWHERE } from "./run-elsewhere.js";

const CASES = { ...reference, ...recipes, ...jobs, ...ledger, ...payments };

afterEach(() => void vi.unstubAllEnvs());

for (const section of SECTIONS.filter(({ id }) => id in CASES)) {
  const code = [CASES[section.id], ...codeOf(section, "js", "ts")].join().replace("database()", "postgres");
  const needs = (["redis", "postgres"] satisfies Program[]).filter((program) => code.includes(program));
  test.skipIf(missing(...needs))(`${section.id} does what it says`, () =>
    CASES[section.id](exampleOf(section)),
  );
}

test("every section with code has a case, and every case a section", () => {
  const withCode = SECTIONS.filter(
    (section) => !(section.page in RUN_ELSEWHERE) && codeOf(section, "js", "ts").length > 0,
  );
  expect(withCode.map(({ id }) => id).filter((id) => !(id in CASES))).toEqual([]);
  expect(SECTIONS.map(({ id }) => id)).toEqual(expect.arrayContaining(Object.keys(CASES)));
});

test("every TypeScript block is a file that a test in test/stacks/hosts compiles", () => {
  const files = SECTIONS.flatMap((section) =>
    codeOf(section, "ts", "typescript").map((code) => `${section.id} ${code.split("\n")[0]}`),
  );
  // A new block needs `buildProject` in one of those tests, and then a line here.
  expect(files).toEqual([
    "docs/guides/existing-apps.md#typeorm-transactional // typeorm-ledger.ts",
    "docs/guides/roll-out.md#1-observe-everything // dedupe.ts",
    "docs/guides/roll-out.md#5-add-the-ledger-where-money-is-at-stake // delete-order.ts",
    "docs/guides/set-up.md#nestjs // database.ts",
    "docs/guides/set-up.md#nestjs // orders.resolver.ts",
    "docs/guides/set-up.md#nestjs // app.module.ts",
    "docs/guides/set-up.md#opentelemetry // otel.ts",
  ]);
});

test("every GraphQL and JSON block parses", () => {
  for (const section of SECTIONS) {
    for (const code of codeOf(section, "graphql")) expect(() => parse(code), section.id).not.toThrow();
    for (const code of codeOf(section, "json")) expect(() => JSON.parse(code), section.id).not.toThrow();
  }
});
