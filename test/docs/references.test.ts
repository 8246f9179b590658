// What the manual points to exists, and what the product offers is in the manual.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { buildSchema } from "graphql";
import { expect, test } from "vitest";
import { scripts } from "../../package.json";
import { ROOT, run } from "../cli/run.js";
import { deadLinks, PAGES, SECTIONS } from "./markdown.js";

const read = (path: string): string => readFileSync(join(ROOT, path), "utf8");
const captured = (text: string, pattern: RegExp): string[] =>
  [...text.matchAll(pattern)].map(([, found]) => found);

function expectListed(page: string, names: string[]): void {
  expect(names).not.toEqual([]);
  expect(names.filter((name) => !new RegExp(`\`(-\\w, )?${name}\\b`).test(read(page)))).toEqual([]);
}

test("every relative link leads to a file, and to a heading in it", () => {
  expect(deadLinks(ROOT, [...PAGES, "examples/payments/README.md"])).toEqual([]);
});

test("every path on the map of the code exists", () => {
  const sections = SECTIONS.filter(({ page }) => page === "docs/contributing/code.md");
  const paths = sections.flatMap(({ prose }) => {
    const [folder] = captured(prose, /^\| In `(.+?)`/gm);
    const rows = captured(prose, /^(\| `.*)/gm).join();
    return folder ? captured(rows, /`([\w/-]+(?:\/|\.ts))`/g).map((path) => join(folder, path)) : [];
  });
  expect(paths).toContain("src/dedupe/engine/engine.ts");
  expect(paths.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
});

test("every npm script that the manual names exists", () => {
  const pages = new Set(SECTIONS.map(({ page }) => page));
  const named = [...pages].flatMap((page) => captured(read(page), /npm run (\w[\w:-]*\w)/g));
  expect(named.filter((name) => !(name in scripts))).toEqual([]);
});

test("every argument of the directive is documented", () => {
  const args = buildSchema(read("directive.graphql")).getDirective("dedupe")?.args ?? [];
  expectListed(
    "docs/reference/directive.md",
    args.map(({ name }) => name),
  );
});

test("every option of createDedupe is documented", () => {
  const [options] = captured(read("src/dedupe/types.ts"), /interface DedupeOptions(.*?)^}/gms);
  expectListed("docs/reference/library.md", captured(options, /^ {2}(\w+)\??:/gm));
});

test("every error and warning code is documented", () => {
  const source = ["src/dedupe/rejections.ts", "src/dedupe/events.ts"].map(read).join();
  expectListed("docs/reference/errors.md", captured(source, /"([A-Z_]{4,})"/g));
  expectListed("docs/server.md", captured(read("src/app/errors.ts"), /"([A-Z_]{4,})"/g));
  const warners = ["src/app/settings.ts", "src/app/load-schema.ts", "src/app/cli/sdl.ts"].map(read).join();
  expectListed("docs/server.md", captured(warners, /\bcode: "([A-Z_]{4,})"/g));
});

test.each(["check", "race", "inspect", "forget"])("every flag of %s is documented", async (command) => {
  expectListed("docs/server.md", captured((await run([command, "--help"])).stdout, /(--[\w-]+)/g));
});
