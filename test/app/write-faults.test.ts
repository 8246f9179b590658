// Servers that answer, and refuse writes.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { startCluster } from "../support/cluster.js";
import { newDatabase } from "../support/database.js";
import { LOOPBACK } from "../support/ports.js";
import { query, startPostgres } from "../support/postgres.js";
import { missing, onPath } from "../support/programs.js";
import { startRedis } from "../support/redis.js";
import { startServer } from "../support/server.js";
import { until } from "../support/until.js";
import { CREATE_ORDER, CREATE_USER, codeOf, editedSchema, orderOf, readiness, startApp } from "./harness.js";

const OK = { http: 200, status: "ok", database: "up", store: "up" };
const databaseIs = (fault) => ({
  ...OK,
  http: 503,
  status: "unavailable",
  database: "down",
  reasons: [`The database is ${fault}`],
});
const redisIs = (fault) => ({ ...OK, status: "degraded", store: "down", reasons: [`Redis is ${fault}`] });
const expectSoon = (server, expected) =>
  expect.poll(() => readiness(server), { timeout: 30_000 }).toEqual(expected);

test.skipIf(!onPath("prlimit"))(
  "a SQLite file that cannot grow is reported, before any order fails",
  async () => {
    const server = await startServer();
    await server.graphql(CREATE_USER);
    const limitFiles = (bytes) =>
      execFileSync("prlimit", [`--pid=${server.child().pid}`, `--fsize=${bytes}:`]);
    limitFiles(1024);
    expect(await readiness(server)).toEqual(databaseIs("full"));
    expect(codeOf(await server.graphql(CREATE_ORDER, orderOf()))).toBe("DATABASE_UNAVAILABLE");
    limitFiles("unlimited");
    expect((await server.graphql(CREATE_ORDER, orderOf())).errors).toBeUndefined();
    expect(await readiness(server)).toEqual(OK);
  },
);

describe.skipIf(missing("postgres"))("PostgreSQL", () => {
  test("is reported while it is read-only", async () => {
    const postgres = await startPostgres();
    const DATABASE_URL = await postgres.createDatabase();
    const server = await startApp({ DATABASE_URL });
    onTestFinished(postgres.stop);
    async function setReadOnly(value) {
      await query(DATABASE_URL, `alter system set default_transaction_read_only = ${value}`);
      await query(DATABASE_URL, "select pg_reload_conf()");
    }
    await setReadOnly("on");
    await expectSoon(server, databaseIs("read-only"));
    await setReadOnly("off");
    await expectSoon(server, OK);
  });

  test("is reported from an order that found the disk full, until one succeeds", async () => {
    const DATABASE_URL = await newDatabase("postgres");
    const server = await startApp({ DATABASE_URL });
    await server.graphql(CREATE_USER);
    // Filling a disk takes a mount of its own, so a trigger raises PostgreSQL's error for it.
    await query(
      DATABASE_URL,
      `create function full_disk() returns trigger language plpgsql as 'begin raise disk_full; end';
       create trigger full_disk before insert on orders for each row execute function full_disk()`,
    );
    expect(codeOf(await server.graphql(CREATE_ORDER, orderOf()))).toBe("DATABASE_UNAVAILABLE");
    await expectSoon(server, databaseIs("full"));
    await query(DATABASE_URL, "drop trigger full_disk on orders");
    expect((await server.graphql(CREATE_ORDER, orderOf())).errors).toBeUndefined();
    await expectSoon(server, OK);
  });
});

describe.skipIf(missing("redis"))("Redis", () => {
  test.each([
    ["one server", () => startRedis().then((redis) => ({ ...redis, nodes: [redis] }))],
    ["one master of a Cluster", () => startCluster()],
  ])("%s is reported while it is full, and the check leaves no key", async (_name, start) => {
    const redis = await start();
    onTestFinished(redis.stop);
    const server = await startApp(redis.env);
    for (const node of redis.nodes) {
      await node.call("CONFIG", "SET", "maxmemory", 1);
      await expectSoon(server, redisIs("full"));
      await node.call("CONFIG", "SET", "maxmemory", 0);
      await expectSoon(server, OK);
      expect(await node.call("DBSIZE")).toBe(0);
    }
  });

  test("a demoted master is reported, and is left when its address leads to the new one", async () => {
    const [old, promoted] = await Promise.all([startRedis(), startRedis()]);
    // As a hosted service's address does: new connections go to the current master, and open ones stay.
    let target = old;
    const address = createServer((client) => {
      const upstream = connect(target.port, LOOPBACK).on("error", () => client.destroy());
      client
        .on("error", () => upstream.destroy())
        .pipe(upstream)
        .pipe(client);
    });
    await once(address.listen(0, LOOPBACK).unref(), "listening");
    const env = { REDIS_URL: `redis://${LOOPBACK}:${address.address().port}` };
    const [watched, unwatched] = [
      await startApp(env),
      await startApp({ ...env, ...editedSchema(/, onOutage: PROCEED/g, "") }),
    ];

    await old.call("REPLICAOF", LOOPBACK, promoted.port);
    await expectSoon(watched, redisIs("read-only"));
    target = promoted;
    await expectSoon(watched, OK);
    // This server is never asked for /readyz.
    await until(async () => !(await unwatched.graphql(CREATE_USER)).errors);
    expect(await promoted.call("DBSIZE")).toBe(2);
  });
});
