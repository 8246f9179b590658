import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { buildSchema } from "graphql";
import { describe, expect, test } from "vitest";
import { ONE_CALLER } from "../../src/app/context.js";
import { sqliteLedger } from "../../src/dedupe/drizzle.js";
import { claimOf, createDedupe, memoryStore } from "../../src/dedupe/index.js";
import { ledgerSql } from "../../src/dedupe/sql.js";
import { newSqlitePath, readRows } from "../support/database.js";
import { tempDir } from "../support/processes.js";
import { missing } from "../support/programs.js";
import { startRedis } from "../support/redis.js";
import { startServer } from "../support/server.js";
import { folderWith, ROOT, run } from "./run.js";

const ORDER = `mutation ($input: CreateOrderInput!, $key: String) {
  createOrder(input: $input, idempotencyKey: $key) { id }
}`;

/** A server with one user, and a way to order as the caller "ada". */
async function shop(settings: Record<string, string> = {}) {
  // Windows that no loaded machine outlasts.
  const sdl = readFileSync(join(ROOT, "schema.graphql"), "utf8").replace(/ttlMs: \d+/g, "ttlMs: 1800000");
  const SCHEMA_PATH = join(folderWith({ "schema.graphql": sdl }), "schema.graphql");
  const env = { ...settings, SCHEMA_PATH, DATABASE_URL: newSqlitePath() };
  const server = await startServer(env);
  const { data } = await server.graphql<{ createUser: { id: string } }>(
    'mutation { createUser(name: "Ada", age: 36, sex: FEMALE) { id } }',
  );
  const input = { userId: data?.createUser.id, items: [{ sku: "tea", quantity: 1, unitPriceCents: 5 }] };
  return {
    env,
    server,
    args: JSON.stringify({ input }),
    order: (key?: string) => server.graphql(ORDER, { input, key }, { headers: { "x-user": "ada" } }),
    orders: async () => (await readRows(env.DATABASE_URL, "select id from orders")).length,
    json: async (...args: string[]) => JSON.parse((await run([...args, "--json"], env)).stdout),
  };
}

describe.skipIf(missing("redis"))("with Redis", () => {
  test("inspect shows which listed key is taken, and for how long", async () => {
    const { env } = await shop((await startRedis()).env);
    const { code, stdout, stderr } = await run(
      ["inspect", "createUser", '{"name":" ADA ","age":36,"sex":"OTHER"}'],
      env,
    );
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    expect(stdout).toMatch(/^name,age +kept +[\d.]+ min +store +\S{43}\nage,sex +free +\S{43}$/m);
  });

  test("forget works on a full Redis, and says that it cannot on a read-only one", async () => {
    const redis = await startRedis();
    const { env, args, order, json } = await shop(redis.env);
    await order();
    await redis.call("CONFIG", "SET", "maxmemory", 1);
    expect((await json("forget", "createOrder", args)).keys).toMatchObject([{ state: "kept" }]);
    await redis.call("CONFIG", "SET", "maxmemory", 0);
    await redis.call("CONFIG", "SET", "min-replicas-to-write", 1);
    expect(await run(["forget", "createOrder", args], env)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("read-only"),
    });
  });

  test("forget frees both layers, so that the same order can be placed again", async () => {
    const { args, order, orders, json } = await shop({ ...(await startRedis()).env, DEDUPE_SECRET: "s" });
    await order();
    const kept = { kind: "request", state: "kept", replayable: true, heldIn: ["store", "ledger"] };
    expect(await json("inspect", "Mutation.createOrder", args)).toMatchObject({ redis: true, keys: [kept] });
    await order();
    expect(await orders()).toBe(1);

    expect((await json("forget", "createOrder", args)).keys).toMatchObject([kept]);
    expect((await json("forget", "createOrder", args)).keys).toEqual([]);
    await order();
    expect(await orders()).toBe(2);
  });

  test("an idempotency key is found by itself, and only under its caller", async () => {
    const { env, order, json } = await shop({ ...(await startRedis()).env, CALLER_HEADER: "x-user" });
    await order("k1");
    const inspect = ["inspect", "createOrder", "--idempotency-key", "k1"];
    expect((await json(...inspect, "--caller", "ada")).keys).toMatchObject([
      { kind: "idempotency", state: "kept" },
    ]);
    expect((await json(...inspect, "--caller", "bo")).keys).toMatchObject([{ state: "free" }]);
    expect(await run(inspect, env)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("caller must be given"),
    });
  });

  test("while Redis is down, forget fails and frees nothing", async () => {
    const redis = await startRedis();
    const { env, args, order } = await shop(redis.env);
    await order("k1");
    await redis.kill();
    expect(await run(["forget", "createOrder", args, "--idempotency-key", "k1"], env)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("Redis does not answer"),
    });
    expect(await readRows(env.DATABASE_URL, "select digest from dedupe_claims")).toHaveLength(1);
  });
});

test("without Redis it shows the ledger, and says what it cannot see", async () => {
  const { env, order } = await shop();
  await order("k1");
  const { code, stdout, stderr } = await run(["inspect", "createOrder", "--idempotency-key", "k1"], env);
  expect(code).toBe(0);
  expect(stdout).toMatch(/\(idempotency key\) +kept +24 h +ledger +stored/);
  expect(stderr).toContain("REDIS_URL is not set, so this covers only the database's ledger");
});

test("inspect names the unfinished attempt that holds a key", async () => {
  const { env, args, json } = await shop();
  // Another program on the server's database starts a step, and leaves its attempt open.
  const db = drizzle(env.DATABASE_URL);
  for (const statement of ledgerSql("sqlite")) db.run(statement);
  const dedupe = createDedupe({ store: memoryStore(), ledger: sqliteLedger(db), caller: () => ONE_CALLER });
  dedupe.check(buildSchema(dedupe.typeDefs + readFileSync(env.SCHEMA_PATH, "utf8")));
  const owner = { caller: ONE_CALLER, idempotencyKey: "k1" };
  const id = await dedupe.run("Mutation.createOrder", JSON.parse(args), owner, async (info) => {
    const started = await claimOf(info).step("charge", async ({ attemptId }) => attemptId);
    claimOf(info).leaveOpen();
    return started;
  });
  await dedupe.close();
  db.$client.close();

  const inspect = ["inspect", "createOrder", "--idempotency-key", "k1"];
  expect((await json(...inspect)).keys).toMatchObject([{ attemptId: id }]);
  expect((await run(inspect, env)).stdout).toMatch(new RegExp(`Attempt\\n.* ${id}$`, "m"));
});

test("a wrong field, argument or caller is named", async () => {
  const { env } = await shop();
  for (const [args, reason] of [
    [["createUsr"], 'Did you mean "Mutation.createUser"?'],
    [["createUser", '{"name":"Ada","age":36}'], 'argument "sex" is missing'],
    [["createUser", '{"nmae":"Ada"}'], 'Did you mean "name"?'],
    [["createOrder", "--caller", "ada"], "CALLER_HEADER is not set"],
  ] as const) {
    expect(await run(["inspect", ...args], env)).toEqual({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining(reason),
    });
  }
});

test("in the wrong folder it makes no database, and does not call the keys free", async () => {
  const folder = tempDir();
  const result = await run(["inspect", "createOrder", "--idempotency-key", "k1"], {}, folder);
  expect(result).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining("There is no database at") });
  expect(readdirSync(folder)).toEqual([]);
});
