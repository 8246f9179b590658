// Tries of one attempt that meet each other, or what another has left in the store.
import Database from "better-sqlite3";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { expect, onTestFinished, test } from "vitest";
import { sqliteLedger } from "../../src/dedupe/drizzle.js";
import { claimOf } from "../../src/dedupe/index.js";
import { ledgerSql } from "../../src/dedupe/sql.js";
import { deferred, guarded } from "../library/harness.js";

const SDL = `type Mutation {
  pay(invoice: Int, key: String): Json @dedupe(keys: ["invoice"], permanent: true, idempotencyKey: "key")
  tip(invoice: Int, key: String): Json @dedupe(keys: ["invoice"], idempotencyKey: "key")
}`;
const PAY = 'pay(invoice: 1, key: "a")';

function timeOut() {
  throw new Error("timed out");
}

/** `server()` has a store of its own, as if Redis had been wiped. */
function start() {
  const client = new Database(":memory:");
  onTestFinished(() => void client.close());
  for (const statement of ledgerSql("sqlite")) client.exec(statement);
  const ledger = sqliteLedger(drizzle(client));
  async function resolve(_args, info, { charge = ({ key }) => key }) {
    const value = await claimOf(info).step("charge", charge);
    return ledger.once(info, () => value);
  }
  return { client, server: () => guarded(SDL, { ledger, resolve }) };
}

/** A try that abandons the attempt when its own request fails. */
const givingUp = {
  resolve: (_args, info) =>
    claimOf(info)
      .step("charge", timeOut)
      .catch(claimOf(info).abandon)
      .then(() => "abandoned"),
};

/** Starts a try, and returns once its charge is on its way. */
async function sending(server) {
  const [sent, answered] = [deferred(), deferred()];
  const charge = ({ key }) => {
    sent.resolve(key);
    return answered.promise;
  };
  const answer = server.call(PAY, { charge });
  return { key: await sent.promise, answer, respond: answered.resolve };
}

test.each(["pay", "tip"])(
  "every idempotency key that joined an attempt at %s replays, and no other",
  async (field) => {
    const { call } = start().server();
    const under = (key, context) => call(`${field}(invoice: 1, key: "${key}")`, context);
    await under("a", { charge: timeOut });
    const paid = await under("b");

    expect([await under("a", { charge: timeOut }), await under("b"), await under("c")]).toEqual([
      paid,
      paid,
      "DUPLICATE",
    ]);
  },
);

test("a try cannot abandon a step that another is still sending", async () => {
  const { server } = start();
  const first = await sending(server());

  expect(await server().call(PAY, givingUp)).toBe("DUPLICATE_IN_PROGRESS");
  first.respond("charged");
  expect(await first.answer).toBe("charged");
});

test("a try can abandon a step that every other try has seen fail", async () => {
  const { call, dedupe } = start().server();
  await call(PAY, { charge: timeOut });

  expect([await call(PAY, givingUp), await dedupe.unfinished()]).toEqual(["abandoned", []]);
});

test("a step that returns after its attempt was abandoned is reported with its key", async () => {
  const { server, client } = start();
  const paused = server();
  const first = await sending(paused);
  client.exec("UPDATE dedupe_steps SET started_at = started_at - 200000");
  expect(await server().call(PAY, givingUp)).toBe("abandoned");
  first.respond("charged");

  expect(await first.answer).toBe("DUPLICATE_IN_PROGRESS");
  expect(paused.events("warning").at(-1)).toMatchObject({
    code: "STEP_OUTLIVED_ATTEMPT",
    message: expect.stringContaining(first.key),
  });
});

test("with no once, a replay through the ledger equals the first answer", async () => {
  const { server } = start();
  const resolve = async (_args, info) => [
    await claimOf(info).step("charge", ({ key }) => key),
    Math.random(),
  ];
  const first = await server().call(PAY, { resolve });

  expect(await server().call(PAY, { resolve })).toEqual(first);
});

test("keep() in a try that fails before its step does not block the open attempt", async () => {
  const { call } = start().server();
  const resolve = (_args, info) => timeOut(claimOf(info).keep());
  await call(PAY, { charge: timeOut });
  await call(PAY, { resolve });
  expect(await call(PAY, { charge: () => "charged" })).toBe("charged");

  await call('pay(invoice: 2, key: "b")', { resolve });
  expect(await call('pay(invoice: 2, key: "b")')).toBe("DUPLICATE");
});

test("a step that starts after its call has ended opens no attempt", async () => {
  const { hold, dedupe } = start().server();
  const { info, end } = await hold(PAY);
  await end("done");

  await expect(claimOf(info).step("charge", () => 1)).rejects.toThrow(/has ended/);
  expect(await dedupe.unfinished()).toEqual([]);
});
