// Makes a CommonJS project of docs/guides/set-up.md. Each block is the file that its first line names.
import { spawnSync } from "node:child_process";
import { cpSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { expect } from "vitest";
import { ROOT } from "../../cli/run.js";
import { codeOf, SECTIONS } from "../../docs/markdown.js";
import { projectWithInstalledCore } from "./installed-core.js";

export const PAGE_FILES: Record<string, string> = Object.fromEntries(
  SECTIONS.filter(({ page }) => page === "docs/guides/set-up.md")
    .flatMap((section) => codeOf(section, "ts", "js"))
    .map((code) => [/^\/\/ (\S+)/.exec(code)?.[1], code]),
);

/** The sign-in that the page takes for granted. The header is the user's id. */
const USERS = `
export type User = { id: string; mayOrder: boolean };
export const revoked = new Set<string>();
export async function userOf(header: string | null | undefined): Promise<User | undefined> {
  return header ? { id: header, mayOrder: !revoked.has(header) } : undefined;
}`;

/** Compiles only while the decorator's arguments are typed. */
const MISTAKES = `
import { Dedupe } from "@graphql-dedupe/core/nestjs";
// @ts-expect-error
Dedupe({ key: ["email"] });
// @ts-expect-error
Dedupe({ onDuplicate: "replay" });`;

const compilerOptions = {
  target: "es2023",
  module: "nodenext",
  types: ["node"],
  rootDir: ".",
  outDir: "built",
  strict: true,
  skipLibCheck: true,
  experimentalDecorators: true,
  emitDecoratorMetadata: true,
};

/** Type-checks and builds the page. `load(name, instance)` requires a file, afresh for each instance's name. */
export function buildSetups() {
  const project = projectWithInstalledCore({
    ...PAGE_FILES,
    "users.ts": USERS,
    "mistakes.ts": MISTAKES,
    "package.json": '{ "type": "commonjs" }',
    "tsconfig.json": JSON.stringify({ compilerOptions }),
  });
  const { stdout, status } = spawnSync(join(ROOT, "node_modules/.bin/tsc"), {
    cwd: project,
    encoding: "utf8",
  });
  expect({ stdout, status }).toEqual({ stdout: "", status: 0 });
  const require = createRequire(join(project, "package.json"));
  return function load(name: string, instance = "main") {
    cpSync(join(project, "built"), join(project, instance), { recursive: true, force: false });
    return require(`./${instance}/${name}.js`);
  };
}
