import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { startCluster } from "../support/cluster.js";
import { missing } from "../support/programs.js";
import { startQuorum } from "../support/quorum.js";
import { startRedis } from "../support/redis.js";
import { startSentinel } from "../support/sentinel.js";
import { startServer } from "../support/server.js";
import { until } from "../support/until.js";
import { CREATE_USER, codeOf, editedSchema, readiness, startApp } from "./harness.js";

const LOGIN = { username: "shop", password: "hunter2@/:,%", tls: true };
const strictSchema = () => editedSchema(/, onOutage: PROCEED/g, "");
const becomes = (server, status) => until(async () => (await readiness(server)).status === status);
const keysIn = (node, db = 0) => node.connect({ db }).keys("*");

const MODES = {
  single: (setup) => startRedis(setup).then((redis) => ({ ...redis, nodes: [redis] })),
  sentinel: (setup) => startSentinel({ ...setup, replicas: 1 }),
  cluster: (setup) => startCluster(setup),
  quorum: (setup) => startQuorum(3, setup),
};

async function started(deployment) {
  const running = await deployment;
  onTestFinished(running.stop);
  return running;
}

/** The output of a server that refuses to start. */
async function refusal(env) {
  const output = await startServer(env).then(() => "It started.", String);
  expect(output).toContain("exited with 1");
  expect(output).not.toContain("hunter");
  return output;
}

describe.skipIf(missing("redis")).each(Object.keys(MODES))("%s, with an ACL user and TLS", (mode) => {
  let redis: Awaited<ReturnType<typeof MODES.single>>;
  beforeAll(async () => {
    redis = await MODES[mode](LOGIN);
  });
  afterAll(() => redis.stop());
  const withUrls = (edit) => ({ ...redis.env, REDIS_URL: redis.env.REDIS_URL.split(",").map(edit).join() });

  test("locks are taken there, under the prefix and in the database that was named", async () => {
    const db = mode === "cluster" ? 0 : 3;
    const server = await startServer({
      ...withUrls((url) => `${url}/${db}`),
      ...strictSchema(),
      REDIS_PREFIX: "shop",
      LOG_LEVEL: "trace",
    });
    await becomes(server, "ok");
    expect((await server.graphql(CREATE_USER)).errors).toBeUndefined();
    expect(codeOf(await server.graphql(CREATE_USER))).toBe("DUPLICATE");
    const keys = (await Promise.all(redis.nodes.map((node) => keysIn(node, db)))).flat();
    expect(new Set(keys.map((key) => key.split(":")[0]))).toEqual(new Set(["shop"]));
    expect(await server.stop()).toBe(0);
    expect(server.logs().find(({ msg }) => msg === "rejected").source).toBe("store");
    expect(server.output()).not.toContain("hunter");
  });

  test("a wrong password is named at start", async () => {
    expect(await refusal(withUrls((url) => url.replace("hunter2", "hunter3")))).toContain(
      "refused the user name or password in REDIS_URL",
    );
  });

  test("a wrong mode is named at start, with the right one", async () => {
    const [REDIS_URL] = redis.env.REDIS_URL.split(",");
    const REDIS_MODE = mode === "single" || mode === "quorum" ? "cluster" : "single";
    const output = await refusal({ ...redis.env, REDIS_URL, REDIS_MODE, REDIS_SENTINEL_NAME: "" });
    expect(output).toMatch(new RegExp(`REDIS_MODE must be .*${mode}.*, not ${REDIS_MODE}`));
  });

  test("frozen at start, it makes a degraded start, and is used once it answers", async () => {
    const all = [...redis.nodes, ...(redis.sentinels ?? [])];
    for (const node of all) node.freeze();
    const server = await startServer(redis.env);
    expect(await readiness(server)).toEqual({ http: 200, status: "degraded", database: "up", store: "down" });
    expect((await server.graphql(CREATE_USER, { age: 1 })).errors).toBeUndefined();
    for (const node of all) node.thaw();
    await becomes(server, "ok");
    let age = 1;
    await until(async () => {
      const variables = { age: ++age };
      await server.graphql(CREATE_USER, variables);
      await server.graphql(CREATE_USER, variables);
      return server.logs().some(({ msg, source }) => msg === "rejected" && source === "store");
    });
    expect(server.output()).not.toContain("hunter");
    await server.stop();
  });

  test("while it is gone, the server still starts, serves and stops", async () => {
    await redis.stop();
    const server = await startServer(redis.env);
    expect((await server.graphql(CREATE_USER)).errors).toBeUndefined();
    expect(await server.stop()).toBe(0);
    expect(server.logs().some(({ msg }) => msg.startsWith("Redis is unreachable"))).toBe(true);
    expect(server.output()).not.toContain("hunter");
  });
});

describe.skipIf(missing("redis"))("a start is refused for", () => {
  test("a missing password, and a database that does not exist", async () => {
    const { url, port } = await started(startRedis({ password: "hunter2" }));
    await expect(startApp({ REDIS_URL: `redis://127.0.0.1:${port}` })).rejects.toThrow("wants a password");
    await expect(startApp({ REDIS_URL: `${url}/99` })).rejects.toThrow("refused the database number");
    await becomes(await startApp({ REDIS_URL: url }), "ok");
  });

  test("a certificate that is not trusted", async () => {
    const { url } = await started(startRedis({ tls: true }));
    await expect(startApp({ REDIS_URL: url })).rejects.toThrow("NODE_EXTRA_CA_CERTS");
  });

  test("an unknown master's name, a master with another password, and a replica", async () => {
    const redis = await started(startSentinel({ replicas: 1 }));
    await expect(startApp({ ...redis.env, REDIS_SENTINEL_NAME: "other" })).rejects.toThrow(
      'no master called "other"',
    );
    await expect(startApp({ REDIS_URL: redis.nodes[1].url })).rejects.toThrow("is a replica");
    await redis.nodes[0].call("CONFIG", "SET", "requirepass", "hunter2");
    await expect(startApp(redis.env)).rejects.toThrow(`:${redis.nodes[0].port} wants a password`);
  });
});

describe.skipIf(missing("redis"))("/readyz", () => {
  test("is 503 during an outage only if a field cannot proceed, and recovers by itself", async () => {
    const redis = await started(startRedis());
    const [lenient, strict] = [
      await startApp(redis.env),
      await startApp({ ...redis.env, ...strictSchema() }),
    ];
    await redis.kill();
    expect(await readiness(lenient)).toEqual({
      http: 200,
      status: "degraded",
      database: "up",
      store: "down",
    });
    expect(await readiness(strict)).toEqual({
      http: 503,
      status: "unavailable",
      database: "up",
      store: "down",
    });
    expect(codeOf(await strict.graphql(CREATE_USER))).toBe("DEDUPE_UNAVAILABLE");
    await until(() => strict.logs.some(({ msg }) => msg.startsWith("Redis is unreachable")));
    await redis.restart();
    await becomes(strict, "ok");
    await until(async () => !(await strict.graphql(CREATE_USER)).errors);
    expect(strict.logs.filter(({ msg }) => msg === "Redis is reachable")).toHaveLength(1);
  });

  test("stays 200 while a quorum has its majority", async () => {
    const redis = await started(startQuorum());
    const server = await startApp({ ...redis.env, ...strictSchema() });
    await redis.nodes[0].kill();
    await until(async () => (await readiness(server)).store === "impaired");
    expect(await readiness(server)).toMatchObject({ http: 200, status: "degraded" });
    await redis.nodes[1].kill();
    expect(await readiness(server)).toMatchObject({ http: 503, store: "down" });
  });

  test("counts too few replicas as an outage", async () => {
    const redis = await started(startRedis());
    expect(await readiness(await startApp({ ...redis.env, REDIS_MIN_REPLICAS: "1" }))).toMatchObject({
      store: "down",
    });
  });

  test.each([
    ["Sentinel", () => startSentinel({ replicas: 1 })],
    ["Cluster", () => startCluster({ replicas: 1 })],
  ])("follows a %s failover", async (_name, start) => {
    const redis = await started(start());
    const server = await startApp({ ...redis.env, ...strictSchema() });
    await becomes(server, "ok");
    await redis.nodes[0].kill();
    await becomes(server, "ok");
    for (let age = 0; age < 10; age++)
      await until(async () => !(await server.graphql(CREATE_USER, { age })).errors);
    expect((await server.graphql("{ users { totalCount } }")).data.users.totalCount).toBe(10);
  });
});
