// What the page on routes and jobs promises.
import Fastify from "fastify";
import pg from "pg";
import PgBoss from "pg-boss";
import { expect, onTestFinished } from "vitest";
import { redisStore } from "../../dist/dedupe/redis.js";
import { ledgerSql, pgLedger } from "../../dist/dedupe/sql.js";
import { deferred } from "../library/harness.js";
import { newDatabase } from "../support/database.js";
import { startRedis } from "../support/redis.js";
import { until } from "../support/until.js";
import { type Cases, newDedupe, serve } from "./example.js";

export const jobs: Cases = {
  async "docs/guides/jobs.md#routes-webhooks-and-jobs"({ sdl, run }) {
    const pool = new pg.Pool({ connectionString: await newDatabase("postgres") });
    onTestFinished(() => pool.end());
    for (const statement of [...ledgerSql("postgres"), "CREATE TABLE orders (id serial, cart_id text)"])
      await pool.query(statement);
    const db = { executeSql: (text: string, values: unknown[]) => pool.query(text, values) };
    const boss = await new PgBoss({
      db,
      supervise: false,
      schedule: false,
      pollingIntervalSeconds: 0.5,
    }).start();
    onTestFinished(() => boss.stop({ close: false }));
    await boss.createQueue("order");
    const server = await startRedis();
    const redis = server.connect();
    onTestFinished(() => redis.disconnect());

    const ledger = pgLedger(pool);
    const events = [];
    const options = {
      store: redisStore(redis, { timeoutMs: 10_000 }),
      ledger,
      onEvent: (event) => events.push(event),
    };
    const dedupe = newDedupe(options);
    let beforeOrder = async () => {};
    const createOrder = (_, args, _context, info) => beforeOrder().then(() => placeOrder(info, args));
    const call = serve(sdl.replace("REPLAY", "REPLAY, waitMs: 300"), { createOrder }, dedupe);
    const app = Fastify();
    const { placeOrder } = await run({ dedupe, ledger, app, boss, authorize: () => ({ id: "ada" }) });
    const post = async (cartId: number) =>
      (await app.inject({ method: "POST", url: `/carts/${cartId}/order` })).json();
    const send = (cartId: number, userId = "ada") =>
      boss.send("order", { cartId, userId }, { retryLimit: 50 });
    const done = (id) => until(async () => (await boss.getJobById("order", id)).state === "completed");
    const ordersOf = async (cartId: number) =>
      (await pool.query("SELECT id::text FROM orders WHERE cart_id = $1", [cartId])).rows;

    // All three race, and Redis loses its data while the mutation is about to write.
    const [entered, gate] = [deferred(), deferred()];
    beforeOrder = () => Promise.resolve(entered.resolve()).then(() => gate.promise);
    const mutation = call('createOrder(cartId: "7")');
    await entered.promise;
    expect(await post(7)).toMatchObject({ code: "DUPLICATE_IN_PROGRESS" });
    await server.call("FLUSHALL");
    const job = await send(7);
    await until(() => events.some(({ type }) => type === "succeeded"));
    gate.resolve();
    const [id] = await Promise.all([mutation, done(job)]);
    expect([await ordersOf(7), await post(7)]).toEqual([[{ id }], { id }]);
    await done(await send(7, "bob"));

    // The job is turned away by a mutation that then fails, and must still place the order.
    const [held, failure] = [deferred(), deferred()];
    beforeOrder = () =>
      Promise.resolve(held.resolve()).then(() => failure.promise.then(Promise.reject.bind(Promise)));
    const failing = call("createOrder(cartId: 8)");
    await held.promise;
    events.length = 0;
    const retried = await send(8);
    await until(() => events.some(({ code }) => code === "DUPLICATE_IN_PROGRESS"));
    failure.resolve(new Error("Lost"));
    await done(retried);
    expect([await failing, (await ordersOf(8)).length, (await ordersOf(7)).length]).toEqual(["Lost", 1, 1]);
  },
};
