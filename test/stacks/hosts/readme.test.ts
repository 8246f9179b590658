// Follows the README's server from top to bottom, with its own files and its own request.
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { version } from "../../../package.json";
import { projectWith } from "../../hosts/project.js";
import { graphql } from "../../support/client.js";
import { reservePort } from "../../support/ports.js";
import { startProcess } from "../../support/processes.js";
import { blocksOf, buildProject, type Files, follow, replaceIn } from "./built-project.js";

const SERVER = "README.md#a-whole-server";
const plain = follow(SERVER, {}).files;
const withLedger = follow("README.md#one-commit-even-after-a-crash", plain).files;
const [installs, curl] = blocksOf(SERVER, "sh");
const ADA = JSON.parse(/-d '(.*)'/.exec(curl)[1]).query;

/** On a free port, and with a window that a slow machine cannot outlast. */
async function install(files: Files) {
  const port = `${await reservePort()}`;
  const cwd = projectWith(replaceIn(files, "server.mjs", ["4001", port], ["ttlMs: 10000", "ttlMs: 600000"]));
  function run(file: string) {
    const child = startProcess(process.execPath, [join(cwd, file)], { cwd });
    onTestFinished(async () => void (await child.end("SIGKILL")));
    return child;
  }
  async function start() {
    const child = run("server.mjs");
    const url = await child.ready(() => /Listening on (\S+)/.exec(child.output())?.[1]);
    expect(url).toBe(`${/http\S+/.exec(curl)[0].replace("4001", port)}/`);
    return { child, url, send: (source: string) => graphql(url, source) };
  }
  return { run, start };
}

test("it installs every package that its files import", () => {
  expect(blocksOf("README.md#install", "sh")).toEqual([
    `npm install graphql@16 ../graphql-dedupe/graphql-dedupe-core-${version}.tgz\n`,
  ]);
  const named = /npm install (.*)/.exec(installs)[1].split(" ");
  const imported = Object.values(withLedger).flatMap((code) => code.match(/(?<=from ")(@[\w-]+\/)?[\w-]+/g));
  expect(new Set([...imported, "better-sqlite3@12"])).toEqual(new Set([...named, "@graphql-dedupe/core"]));
});

test("the server answers as shown, refuses either pair of values, and warns of nothing", async () => {
  const { child, url, send } = await (await install(plain)).start();
  expect((await send(ADA)).data).toEqual({ createUser: { id: "1" } });
  expect((await send(ADA)).errors).toMatchObject([JSON.parse(blocksOf(SERVER, "json")[0])]);
  const keyOf = async (source: string) => (await send(source)).errors?.[0].extensions.key;
  expect(await keyOf(ADA.replace('"f"', '"m"'))).toEqual(["name", "age"]);
  expect(await keyOf(ADA.replace("Ada", "Eve"))).toEqual(["age", "sex"]);

  await Promise.all(Array.from({ length: 20 }, () => send(ADA.replace("36", "37"))));
  expect((await send("{ users { age } }")).data).toEqual({ users: [{ age: 36 }, { age: 37 }] });
  expect(child.output()).toBe(`Listening on ${url}\n`);
});

test("with the ledger, a duplicate is refused after a crash", async () => {
  const { start } = await install(withLedger);
  const first = await start();
  await first.send(ADA);
  await first.child.end("SIGKILL");
  expect((await (await start()).send(ADA)).errors).toMatchObject([{ extensions: { code: "DUPLICATE" } }]);
});

test("the check passes with the ledger, and fails without it", async () => {
  const passing = (await install(withLedger)).run("check.mjs");
  expect(await passing.exited, passing.output()).toBe(0);
  const failing = (await install({ ...withLedger, ...plain })).run("check.mjs");
  expect([await failing.exited, failing.output()]).toEqual([1, expect.stringContaining("storeLost")]);
});

test("its files compile as strict TypeScript", { timeout: 120_000 }, async () => {
  await buildProject({ "server.mts": withLedger["server.mjs"], "check.mts": withLedger["check.mjs"] });
});
