// The two tarballs as `npm run pack` writes them, and users' projects to install them in.
import { cpSync, mkdirSync, readFileSync, renameSync, symlinkSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { publint } from "publint";
import { beforeAll, expect } from "vitest";
import { version } from "../../package.json";
import { folderWith, ROOT } from "../cli/run.js";
import { deadLinks } from "../docs/markdown.js";
import { startProcess, tempDir } from "../support/processes.js";

export const STACKS = join(ROOT, "test/stacks");
export const INSTALL_TIMEOUT_MS = 600_000;

const NOT_IN_A_CLONE = /(^|\/)node_modules$|^(dist|data|\.git|\.tools|\.env|.*\.tgz)$/;

/** A copy of the working tree, without what git ignores. */
export function copyOfRepository(extraFiles: Record<string, string> = {}): string {
  const copy = folderWith(extraFiles);
  cpSync(ROOT, copy, { recursive: true, filter: (path) => !NOT_IN_A_CLONE.test(relative(ROOT, path)) });
  return copy;
}

/** Packs before the file's tests, in a copy, because packing rebuilds dist/, which other tests are running. */
export function useTarballs(): { core: string; server: string } {
  const tarballs = { core: "", server: "" };
  beforeAll(async () => {
    const copy = copyOfRepository({
      "dist/dedupe/stale.js": "",
      ".env": "DEDUPE_SECRET=private",
      "examples/payments/.env": "STRIPE_SECRET_KEY=private",
      "examples/payments/node_modules/stripe/index.js": "",
      "data/app.db": "",
    });
    symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
    await succeed(copy, ["npm", "run", "pack"]);
    tarballs.core = join(copy, `graphql-dedupe-core-${version}.tgz`);
    tarballs.server = join(copy, `graphql-dedupe-${version}.tgz`);
  }, INSTALL_TIMEOUT_MS);
  return tarballs;
}

/** Runs a command to its end, expects it to succeed, and returns its output. */
export async function succeed(cwd: string, [command, ...args]: string[], env = {}): Promise<string> {
  const child = startProcess(command, args, { cwd, env: { ...process.env, ...env } });
  expect(await child.exited, child.output()).toBe(0);
  return child.output().trim();
}

export const node = (cwd: string, ...args: string[]): Promise<string> =>
  succeed(cwd, [process.execPath, ...args]);

/** The command of a development tool that test/stacks has. */
export const tool = (name: string): string => join(STACKS, "node_modules/.bin", name);

export const readJson = (...path: string[]) => JSON.parse(readFileSync(join(...path), "utf8"));

/** `name@version` for the version that this repository tests with. */
export const asTested = (name: string, folder = ROOT): string =>
  `${name}@${readJson(folder, "node_modules", name, "package.json").version}`;

export function npmInstall(project: string, packages: string[], env = {}): Promise<string> {
  return succeed(
    project,
    ["npm", "install", "--prefer-offline", "--no-audit", "--no-fund", ...packages],
    env,
  );
}

/** The paths of a tarball's files. */
export async function filesOf(tarball: string): Promise<string[]> {
  return (await succeed(ROOT, ["tar", "-tzf", tarball])).replace(/^package\//gm, "").split("\n");
}

/** Puts a tarball's files where npm would, without its dependencies. */
export async function unpack(tarball: string, project: string): Promise<void> {
  const folder = tempDir();
  await succeed(folder, ["tar", "-xzf", tarball]);
  const target = join(project, "node_modules", readJson(folder, "package/package.json").name);
  mkdirSync(dirname(target), { recursive: true });
  renameSync(join(folder, "package"), target);
}

export async function expectLiveLinks(tarball: string): Promise<void> {
  const folder = tempDir();
  await succeed(folder, ["tar", "-xzf", tarball]);
  const pages = (await filesOf(tarball)).filter((path) => path.endsWith(".md"));
  expect(pages).toContain("docs/guides/set-up.md");
  expect(deadLinks(join(folder, "package"), pages)).toEqual([]);
}

/** Gives the project packages that are installed here, in place of a slower real install. */
export function link(project: string, names: string[], from = ROOT): void {
  for (const name of names) {
    const target = join(project, "node_modules", name);
    mkdirSync(dirname(target), { recursive: true });
    symlinkSync(join(from, "node_modules", name), target);
  }
}

/** Checks the manifest against the files (publint), and the types under every resolution mode (attw). */
export async function expectCleanPackage(tarball: string): Promise<void> {
  const { messages } = await publint({ pack: { tarball: new Uint8Array(readFileSync(tarball)).buffer } });
  expect(messages).toEqual([]);
  const report = await node(ROOT, tool("attw"), tarball, "--exclude-entrypoints", "directive.graphql");
  expect(report).toContain("No problems found");
}
