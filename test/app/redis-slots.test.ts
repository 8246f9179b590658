import { execFileSync } from "node:child_process";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { startCluster } from "../support/cluster.js";
import { LOOPBACK } from "../support/ports.js";
import { tempDir } from "../support/processes.js";
import { missing } from "../support/programs.js";
import { startRedis } from "../support/redis.js";
import { startServer } from "../support/server.js";
import { until } from "../support/until.js";
import { CREATE_USER, editedSchema, readiness, startApp } from "./harness.js";

const strictSchema = () => editedSchema(/, onOutage: PROCEED/g, "");

/** With a schema that cannot proceed, a user is made only if its slot's node granted the lock. */
async function expectLocksInManySlots(server) {
  await until(async () => (await readiness(server)).status === "ok");
  const answers = await Promise.all(
    Array.from({ length: 20 }, (_, age) => server.graphql(CREATE_USER, { age })),
  );
  expect(answers.flatMap(({ errors }) => errors ?? [])).toEqual([]);
}

describe.skipIf(missing("redis-8"))("a Cluster over TLS", () => {
  /** Each node is announced as its `host`, and shows a certificate for its `certified` name alone. */
  async function serverOn(nodes: { host: string; certified: string }[]) {
    const cluster = await startCluster({ build: "redis-8", tls: true, nodeTimeoutMs: 15_000 });
    onTestFinished(cluster.stop);
    const ca = cluster.env.NODE_EXTRA_CA_CERTS;
    const admins = cluster.nodes.map((node) => node.connect());
    for (const [index, { host }] of nodes.entries())
      await admins[index].config(
        "SET",
        "cluster-announce-hostname",
        host,
        "cluster-preferred-endpoint-type",
        "hostname",
      );
    for (const admin of admins)
      await until(async () => (await admin.cluster("SLOTS")).every(([, , [host]]) => host !== "?"));

    for (const [index, { certified }] of nodes.entries()) {
      const cwd = tempDir();
      const request = `req -x509 -newkey rsa:2048 -nodes -days 2 -keyout key.pem -out cert.pem -subj /CN=node${index}`;
      const signer = ["-CA", ca, "-CAkey", join(dirname(ca), "key.pem")];
      execFileSync("openssl", [...request.split(" "), ...signer, "-addext", `subjectAltName=${certified}`], {
        cwd,
        stdio: "pipe",
      });
      await admins[index].config(
        "SET",
        "tls-cert-file",
        join(cwd, "cert.pem"),
        "tls-key-file",
        join(cwd, "key.pem"),
      );
    }
    const server = await startServer({
      ...cluster.env,
      ...strictSchema(),
      REDIS_URL: `rediss://localhost:${cluster.nodes[0].port}`,
    });
    onTestFinished(server.kill);
    return server;
  }

  const BY_NAME = { host: "localhost", certified: "DNS:localhost" };

  test("checks each node by its own name, or by the name in REDIS_URL if it has only an address", async () => {
    const own = { host: LOOPBACK, certified: `IP:${LOOPBACK}` };
    const shared = { host: LOOPBACK, certified: "DNS:localhost" };
    await expectLocksInManySlots(await serverOn([BY_NAME, own, shared]));
  });

  test("does not trust a node whose certificate is for another name, and logs why", async () => {
    const server = await serverOn([BY_NAME, BY_NAME, { host: LOOPBACK, certified: "DNS:other.invalid" }]);
    await until(
      async () => (await readiness(server)).store === "down" && server.output().includes("altnames"),
    );
  });
});

test.skipIf(missing("redis"))("REDIS_MODE=sharded locks on one address with slots behind it", async () => {
  const redis = await startRedis({}, ["cluster-enabled yes"]);
  await redis.call("CLUSTER", "ADDSLOTS", ...Array(16_384).keys());
  await expect(startApp(redis.env)).rejects.toThrow("REDIS_MODE must be cluster or sharded");
  await expectLocksInManySlots(await startApp({ ...redis.env, ...strictSchema(), REDIS_MODE: "sharded" }));
});
