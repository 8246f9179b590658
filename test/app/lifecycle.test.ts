// The server as a process: how it starts, refuses to start, and stops.
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { request } from "node:http";
import { dirname, join, resolve } from "node:path";
import Sqlite from "better-sqlite3";
import { describe, expect, test } from "vitest";
import { graphql } from "../support/client.js";
import { newSqlitePath, readRows } from "../support/database.js";
import { startProcess, tempDir } from "../support/processes.js";
import { missing } from "../support/programs.js";
import { startRedis } from "../support/redis.js";
import { startCommand, startServer } from "../support/server.js";
import { until } from "../support/until.js";
import { CREATE_ORDER, CREATE_USER, fileWith, onEachDialect, orderOf, startApp } from "./harness.js";

async function refusal(env, cwd?) {
  const child = startCommand(["serve"], { PORT: "0", LOG_LEVEL: "error", ...env }, cwd);
  expect(await child.exited).toBe(1);
  expect(child.output().trim().split("\n")).toHaveLength(1);
  return child.output();
}

test("with no settings but PORT=0, it logs its URL, and once that locks are per process", async () => {
  const cwd = tempDir();
  const child = startCommand(["serve"], { PORT: "0" }, cwd);
  await child.ready(() => child.output().includes("listening"));
  const logs = child
    .output()
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(logs).toMatchObject([
    { msg: "Locks are per process until REDIS_URL is set" },
    { msg: "listening", url: expect.stringMatching(/^http:\/\/127\.0\.0\.1:[1-9]\d*\/graphql$/) },
  ]);
  await graphql(logs[1].url, CREATE_USER);
  expect(await child.end("SIGINT")).toBe(0);
  expect(await readRows(join(cwd, "data/app.db"), "select name from users")).toEqual([{ name: "Ada" }]);
});

test("a .env saved on Windows is read, under the environment", async () => {
  const cwd = dirname(
    fileWith('\ufeffDATABASE_URL = "my data/shop.db"\r\nport=1\r\n\r\nsandbox = Off # note\r\n', ".env"),
  );
  const server = await startServer({}, cwd);
  expect((await server.graphql("{ __schema { description } }")).status).toBe(400);
  expect(await readRows(join(cwd, "my data/shop.db"), "select * from users")).toEqual([]);
});

test("a secret that .env cuts short at a # gets a warning, which does not quote it", async () => {
  const server = await startServer(
    {},
    dirname(fileWith("DEDUPE_SECRET=zq#cdefghijklmnopqrstuvwxyz\n", ".env")),
  );
  const { msg } = await until(() => server.logs().find(({ code }) => code === "SHORT_SECRET"));
  expect(msg).toMatch(/^DEDUPE_SECRET .* # starts a comment/);
  expect(msg).not.toContain("zq");
  const { logs } = await startApp({ DEDUPE_SECRET: "zq#cdefghijklmnopqrstuvwxyz" });
  expect(logs.filter(({ code }) => code === "SHORT_SECRET")).toEqual([]);
});

describe("a start that fails names the cause in one line", () => {
  test("a bad setting", async () => {
    expect(await refusal({ LEASE_MS: "soon" })).toMatch(/^Bad setting: LEASE_MS must be/);
  });

  test("a .env in UTF-16", async () => {
    const cwd = dirname(fileWith(Buffer.from("\ufeffPORT=4001\r\n", "utf16le"), ".env"));
    expect(await refusal({}, cwd)).toMatch(/^Cannot read \.env: .*Save it as UTF-8/);
  });

  test("better-sqlite3 installed without its build", async () => {
    const cwd = tempDir();
    for (const path of [
      "dist",
      "package.json",
      "schema.graphql",
      ...["lib", "package.json"].map((part) => `node_modules/better-sqlite3/${part}`),
    ])
      cpSync(path, join(cwd, path), { recursive: true });
    for (const name of readdirSync("node_modules").filter((name) => name !== "better-sqlite3"))
      symlinkSync(resolve("node_modules", name), join(cwd, "node_modules", name));
    const child = startProcess(process.execPath, ["dist/app/cli/main.js", "serve"], {
      cwd,
      env: { PORT: "0" },
    });
    expect(await child.exited).toBe(1);
    expect(child.output()).toMatch(
      /^better-sqlite3 is not built .*npm rebuild better-sqlite3.*allowScripts.*\n$/,
    );
  });

  test("a port in use", async () => {
    const { port } = await startServer();
    expect(await refusal({ PORT: `${port}` })).toContain(`Port ${port} on 127.0.0.1 is already in use`);
  });

  test("a data folder that cannot be made", async () => {
    expect(await refusal({}, dirname(fileWith("", "data")))).toMatch(/data\/app\.db: .* writable folder/);
  });

  test("a database path that is a folder, or another kind of file", async () => {
    const [folder, notes] = [newSqlitePath(), fileWith("Not a database. ".repeat(100), "notes.txt")];
    mkdirSync(folder);
    expect(await refusal({ DATABASE_URL: folder })).toContain(folder);
    expect(await refusal({ DATABASE_URL: notes })).toContain("file is not a database");
    expect(readFileSync(notes, "utf8")).toBe("Not a database. ".repeat(100));
  });
});

onEachDialect((newDatabase) => {
  test("servers that start together on an empty database all come up", async () => {
    const env = await newDatabase();
    const servers = await Promise.all([1, 2, 3, 4].map(() => startServer(env)));
    const answers = await Promise.all(servers.map((server, age) => server.graphql(CREATE_USER, { age })));
    expect(answers.flatMap(({ errors }) => errors ?? [])).toEqual([]);
    expect(await Promise.all(servers.map((server) => server.stop()))).toEqual([0, 0, 0, 0]);
  });
});

describe.skipIf(missing("redis"))("SIGTERM", () => {
  /** Stops the server while an order waits for the SQLite file, which is freed only once the port is closed. */
  async function stopDuring(sendOrder) {
    const redis = await startRedis();
    const DATABASE_URL = newSqlitePath();
    const server = await startServer({ ...redis.env, DATABASE_URL });
    await server.graphql(CREATE_USER);
    await redis.flush();
    const writer = new Sqlite(DATABASE_URL).exec("begin immediate");
    const keys = () => redis.call<string[]>("KEYS", "*");
    const { answer } = await sendOrder(server, () => until(async () => (await keys()).length > 0));
    const exited = server.stop();
    await until(() =>
      fetch(`${server.origin}/healthz`).then(
        () => false,
        () => true,
      ),
    );
    server.child().signal("SIGTERM");
    writer.close();
    expect(await exited).toBe(0);
    const lifetimes = await Promise.all((await keys()).map((key) => redis.call<number>("PTTL", key)));
    return { answer: await answer, lifetimes, orders: await readRows(DATABASE_URL, "select id from orders") };
  }

  const waitingFor = (variables) => async (server, running) => {
    const answer = server.graphql(CREATE_ORDER, variables);
    await running();
    return { answer };
  };

  test("lets a running mutation answer, and keeps its key for the window", async () => {
    const { answer, lifetimes, orders } = await stopDuring(waitingFor(orderOf()));
    expect([answer.data.createOrder.id, orders]).toEqual(["1", [{ id: 1 }]]);
    expect(lifetimes.map((ms) => ms > 5000)).toEqual([true]);
  });

  test("frees the key of a mutation that then fails", async () => {
    const { answer, lifetimes } = await stopDuring(waitingFor(orderOf({ userId: "2" })));
    expect([answer.errors[0].extensions.code, lifetimes]).toEqual(["NOT_FOUND", []]);
  });

  test("waits for a mutation whose client has left", async () => {
    const { lifetimes, orders } = await stopDuring(async (server, running) => {
      const sent = request(server.url, { method: "POST", headers: { "content-type": "application/json" } });
      sent.on("error", () => {}).end(JSON.stringify({ query: CREATE_ORDER, variables: orderOf() }));
      await running();
      sent.destroy();
      return {};
    });
    expect([orders, lifetimes.map((ms) => ms > 5000)]).toEqual([[{ id: 1 }], [true]]);
  });
});
