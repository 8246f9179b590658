import { expect, test, vi } from "vitest";
import { newSqlitePath } from "../support/database.js";
import { missing } from "../support/programs.js";
import { startRedis } from "../support/redis.js";
import { until } from "../support/until.js";
import { CREATE_ORDER, CREATE_USER, orderOf, startApp } from "./harness.js";

const USER = 'field="Mutation.createUser"';
const ORDER = 'field="Mutation.createOrder"';
const samples = async ({ get }) => (await (await get("/metrics")).text()).split("\n");

/** Holds each createOrder inside its resolver until the returned function is called. */
function holdOrders({ orders }) {
  const { insert } = orders;
  let release: () => void;
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  const entered = vi
    .spyOn(orders, "insert")
    .mockImplementation((...args) => released.then(() => insert(...args)));
  return { release, entered: () => until(() => entered.mock.calls.length > 0) };
}

test("calls are counted by field and outcome, with their times", async () => {
  const server = await startApp();
  await server.graphql(CREATE_USER);
  await server.graphql(CREATE_USER);
  await server.graphql(CREATE_ORDER, orderOf({ userId: "2" }));
  const hold = holdOrders(server.app.database);
  const watch = vi.spyOn(server.app.locks.store, "watch");
  const twins = [server.graphql(CREATE_ORDER, orderOf()), server.graphql(CREATE_ORDER, orderOf())];
  await until(() => watch.mock.calls.length > 0);
  hold.release();
  await Promise.all(twins);

  expect((await server.get("/metrics")).headers.get("content-type")).toContain("text/plain; version=0.0.4");
  expect(await samples(server)).toEqual(
    expect.arrayContaining([
      `dedupe_calls_total{${USER},outcome="succeeded"} 1`,
      `dedupe_calls_total{${USER},outcome="rejected"} 1`,
      `dedupe_rejections_total{${USER},code="DUPLICATE"} 1`,
      `dedupe_calls_total{${ORDER},outcome="failed"} 1`,
      `dedupe_calls_total{${ORDER},outcome="replayed"} 1`,
      `dedupe_wait_seconds_count{${ORDER}} 1`,
      `dedupe_hold_seconds_count{${ORDER}} 2`,
    ]),
  );
});

test("only a duplicate that the store missed is a ledger hit", async () => {
  const env = { DATABASE_URL: newSqlitePath() };
  const [first, second] = [await startApp(env), await startApp(env)];
  await first.graphql(CREATE_USER);
  for (const server of [first, first, second]) await server.graphql(CREATE_ORDER, orderOf());
  const hits = async (server) =>
    (await samples(server)).filter((line) => /^dedupe_ledger_hits_total.* [^0]/.test(line));
  expect([await hits(first), await hits(second)]).toEqual([[], [`dedupe_ledger_hits_total{${ORDER}} 1`]]);
});

test.skipIf(missing("redis"))(
  "lost leases, store errors and calls without the store are counted and logged",
  async () => {
    const redis = await startRedis();
    const server = await startApp({ ...redis.env, LEASE_MS: "600" });
    await server.graphql(CREATE_USER);
    const hold = holdOrders(server.app.database);
    const order = server.graphql(CREATE_ORDER, orderOf());
    await hold.entered();
    await redis.flush();
    await until(() =>
      server.logs.some(({ msg, field }) => msg === "lease lost" && field === "Mutation.createOrder"),
    );
    hold.release();
    await order;

    await redis.kill();
    await server.graphql(CREATE_USER, { name: "Private Name", age: 1 });
    expect(server.logs.filter(({ msg }) => msg === "proceeded without the store")).toMatchObject([
      { field: "Mutation.createUser" },
    ]);
    expect(JSON.stringify(server.logs)).not.toMatch(/private/i);
    expect(await samples(server)).toEqual(
      expect.arrayContaining([
        expect.stringMatching(/^dedupe_leases_lost_total\{field="Mutation.createOrder",reason="\w+"\} 1$/),
        `dedupe_store_errors_total{${USER},operation="acquire"} 1`,
        `dedupe_proceeded_total{${USER}} 1`,
      ]),
    );
  },
);

test("the counters meant for alerts start at zero", async () => {
  expect(await samples(await startApp())).toEqual(
    expect.arrayContaining([
      "dedupe_server_busy_total 0",
      ...[USER, ORDER].flatMap((field) => [
        `dedupe_ledger_hits_total{${field}} 0`,
        `dedupe_proceeded_total{${field}} 0`,
        `dedupe_leases_lost_total{${field},reason="expired"} 0`,
        `dedupe_store_errors_total{${field},operation="keep"} 0`,
        `dedupe_rejections_total{${field},code="DEDUPE_UNAVAILABLE"} 0`,
      ]),
    ]),
  );
});
