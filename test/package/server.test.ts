// graphql-dedupe, the server and its command, installed alone in an empty project.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { folderWith } from "../cli/run.js";
import { reservePort } from "../support/ports.js";
import { startProcess } from "../support/processes.js";
import {
  copyOfRepository,
  expectCleanPackage,
  expectLiveLinks,
  filesOf,
  INSTALL_TIMEOUT_MS,
  node,
  npmInstall,
  succeed,
  useTarballs,
} from "./packed.js";
import { prebuiltSqlite } from "./prebuilt-sqlite.js";

const tarballs = useTarballs();

async function install(source: string): Promise<string> {
  const { env, overrides } = await prebuiltSqlite();
  // npm 12 runs no install script, and fetches no git URL, that the project has not allowed.
  const project = folderWith({
    "package.json": JSON.stringify({ overrides, allowScripts: { "better-sqlite3": true } }),
    ".npmrc": "allow-git=root",
  });
  await npmInstall(project, [source], env);
  return project;
}

async function expectToServe(project: string): Promise<void> {
  const command = join(project, "node_modules/.bin/graphql-dedupe");
  const env = { PATH: process.env.PATH, PORT: `${await reservePort()}` };
  const server = startProcess(command, ["serve"], { cwd: project, env });
  await server.ready(() => server.output().includes("listening"));

  const race = startProcess(command, ["race", "--json"], { cwd: project, env });
  expect(await race.exited, race.output()).toBe(0);
  expect(race.output().match(/"rowsWritten": \d+/g)).toEqual(['"rowsWritten": 1', '"rowsWritten": 1']);
  expect(existsSync(join(project, "data/app.db"))).toBe(true);
  expect(await server.end("SIGTERM")).toBe(0);
  expect(await node(project, "-p", 'typeof require("graphql-dedupe").createDedupe')).toBe("function");
}

test("it holds a fresh build and the schemas, and nothing stale or private", async () => {
  const files = await filesOf(tarballs.server);
  expect(files).not.toContain("dist/dedupe/stale.js");
  expect(files.filter((path) => /\.env$|node_modules/.test(path))).toEqual([]);
  expect([...new Set(files.map((path) => path.split("/")[0]))].sort()).toEqual([
    ".env.example",
    "CHANGELOG.md",
    "LICENSE",
    "README.md",
    "directive.graphql",
    "dist",
    "docs",
    "drizzle",
    "examples",
    "package.json",
    "schema.graphql",
  ]);
});

test("every link in its manual leads to a file in it", () => expectLiveLinks(tarballs.server));

test("publint and attw have nothing to say", () => expectCleanPackage(tarballs.server));

test("from its tarball, it serves and wins the race", { timeout: INSTALL_TIMEOUT_MS }, async () => {
  await expectToServe(await install(tarballs.server));
});

test("from a git URL, it builds itself, serves and wins the race", {
  timeout: INSTALL_TIMEOUT_MS,
}, async () => {
  const repository = copyOfRepository();
  const git = (...args: string[]) =>
    succeed(repository, ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", ...args]);
  await git("init");
  await git("add", ".");
  await git("commit", "--no-gpg-sign", "--message", "The working tree");
  await expectToServe(await install(`git+${pathToFileURL(repository)}`));
});
