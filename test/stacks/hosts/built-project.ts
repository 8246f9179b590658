// Type-checks and builds a user's project, made of folders of this repository and of the manual's code.
import { execFile } from "node:child_process";
import { cpSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { ROOT } from "../../cli/run.js";
import { codeOf, SECTIONS } from "../../docs/markdown.js";
import { generatedClient } from "../ledger/prisma-generate.js";
import { projectWithInstalledCore } from "./installed-core.js";

/** Texts by file name. */
export type Files = Record<string, string>;

export function filesIn(folder: string): Files {
  const read = (name: string): string => readFileSync(join(ROOT, folder, name), "utf8");
  return Object.fromEntries(readdirSync(join(ROOT, folder)).map((name) => [name, read(name)]));
}

/** The blocks of a page, or of one section such as "docs/guides/set-up.md#nestjs". */
export function blocksOf(place: string, ...languages: string[]): string[] {
  return SECTIONS.filter(({ id, page }) => [id, page].includes(place)).flatMap((section) =>
    codeOf(section, ...languages),
  );
}

/** Each block is the file that its first line names. */
export function filesOfPage(place: string): Files {
  return Object.fromEntries(blocksOf(place, "ts", "js").map((code) => [/^\/\/ (\S+)/.exec(code)?.[1], code]));
}

/**
 * Does what a section says: adds its files, and applies its diffs, whose first line names the file and whose
 * hunks are parted by " // ...". A hunk with no old line goes at the top. Also returns the lines that a user would
 * have to write.
 */
export function follow(
  section: string,
  before: Files,
  { skip = "" } = {},
): { files: Files; written: string[] } {
  const added = filesOfPage(section);
  const files = { ...before, ...added };
  const written = Object.values(added).flatMap((code) => code.split("\n").slice(1).filter(Boolean));
  for (const diff of blocksOf(section, "diff")) {
    const [, name, changes] = /^ \/\/ (\S+)\n(.*)/s.exec(diff) ?? [];
    if (name === skip) continue;
    for (const hunk of changes.split(" // ...\n")) {
      const side = (other: string): string =>
        hunk.replace(new RegExp(`^[${other}].*\n`, "gm"), "").replace(/^./gm, "");
      expect(files[name]).toContain(side("+"));
      files[name] = files[name].replace(side("+"), () => side("-"));
      written.push(...(hunk.match(/(?<=^\+).*/gm) ?? []));
    }
  }
  return { files, written };
}

/** Makes a change that the manual describes in words. */
export function replaceIn(files: Files, name: string, ...changes: [string, string][]): Files {
  let code = files[name];
  for (const [before, after] of changes) {
    expect(code).toContain(before);
    code = code.replace(before, () => after);
  }
  return { ...files, [name]: code };
}

/** The files of a Prisma client for these models, as the folder "generated". */
export async function prismaClientFiles(models: string): Promise<Files> {
  const folder = dirname(await generatedClient("postgres", models));
  const names = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((name) =>
    name.endsWith(".ts"),
  );
  return Object.fromEntries(
    names.map((name) => [`generated/${name}`, readFileSync(join(folder, name), "utf8")]),
  );
}

/** typeorm-transactional supports TypeORM 0.3 only. Through a link it would find the newer one of test/stacks. */
function useOlderTypeorm(project: string): void {
  const installed = join(ROOT, "test/stacks/node_modules");
  symlinkSync(join(installed, "typeorm-0.3"), join(project, "node_modules/typeorm"));
  cpSync(join(installed, "typeorm-transactional"), join(project, "node_modules/typeorm-transactional"), {
    recursive: true,
  });
}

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
  rewriteRelativeImportExtensions: true,
};

/** Returns the project's folder, whose "built" holds the JavaScript. */
export async function buildProject(files: Files, type: "module" | "commonjs" = "module"): Promise<string> {
  const project = projectWithInstalledCore({
    ...files,
    "package.json": JSON.stringify({ type }),
    "tsconfig.json": JSON.stringify({ compilerOptions }),
  });
  if (Object.values(files).some((code) => code.includes('"typeorm-transactional"'))) useOlderTypeorm(project);
  const complaints = await new Promise((resolve) =>
    execFile(join(ROOT, "node_modules/.bin/tsc"), { cwd: project }, (error, stdout) =>
      resolve(stdout || error),
    ),
  );
  expect(complaints).toBeNull();
  return project;
}
