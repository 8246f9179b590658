// The ledger's callbacks leave a connection of the user's pool to everything else.
import { drizzle } from "drizzle-orm/node-postgres";
import { describe, expect, test } from "vitest";
import { postgresLedger } from "../../../src/dedupe/drizzle.js";
import {
  knexLedger,
  kyselyLedger,
  pgLedger,
  prismaLedger,
  sqlLedger,
  typeormLedger,
} from "../../../src/dedupe/sql.js";
import { PG } from "../../ledger/stack.js";
import { fail, loadFirst, ownRig, type Rig, unavailable } from "../../ledger/suite/rig.js";
import { lockWaiters } from "../../support/postgres.js";
import { missing } from "../../support/programs.js";
import { ALL_STACKS, KNEX_MYSQL, KYSELY_MYSQL, PRISMA_POSTGRES, stackNamed } from "./stacks.js";

const STACKS = [...ALL_STACKS, KNEX_MYSQL, stackNamed("Drizzle 1.0 on MySQL")].filter(
  ({ dialect }) => dialect !== "sqlite",
);
loadFirst(STACKS);

/** Thirty distinct calls at once, spread over the ledgers, whose callbacks each read through the pool. */
async function crowd(rig: Rig, ledgers, mode = "enforce") {
  let running = 0;
  let most = 0;
  async function callback(tx) {
    most = Math.max(most, ++running);
    await rig.insert(tx, "tea");
    await rig.raw(rig.db, "select 1");
    running--;
    return "sold";
  }
  const servers = ledgers.map((ledger) =>
    rig.server({ mode, ledger, resolve: (_args, info) => ledger.once(info, callback) }),
  );
  const answers = await Promise.all(
    Array.from({ length: 30 }, (_, item) =>
      servers[item % servers.length].call(`replay(item: "${mode} ${item}")`),
    ),
  );
  expect(answers).toEqual(Array(30).fill("sold"));
  return most;
}

/** Gives a function that makes one call, on a new server, whose resolver is this ledger's `once`. */
const callerOn = (rig: Rig, ledger) => (item: string, callback) =>
  rig
    .server({ ledger, resolve: (_args, info) => ledger.once(info, callback) })
    .call(`replay(item: "${item}")`);

for (const stack of STACKS) {
  // Where the size cannot be read, it is taken to be 10.
  const connections = /Prisma|Kysely|Sequelize/.test(stack.name) ? 10 : 3;
  test.skipIf(unavailable(stack))(
    `on ${stack.name}, callbacks that also query through the pool all succeed, in every mode`,
    async (t) => {
      const rig = await ownRig(t, stack, { connections });
      for (const mode of ["enforce", "observe", "off"])
        expect(await crowd(rig, [rig.ledger], mode), mode).toBeLessThan(connections);

      expect(await rig.sales()).toHaveLength(90);
    },
  );
}

describe.skipIf(missing("postgres", "mysql"))("the limit on callbacks", () => {
  test("is shared by the ledgers on one pool", async (t) => {
    const rig = await ownRig(t, PG, { connections: 3 });
    const ledgers = [rig.ledger, pgLedger(rig.db), postgresLedger(drizzle(rig.db))];

    expect(await crowd({ ...rig, insert: async () => {} }, ledgers)).toBe(2);
  });

  test("is maxTransactions, also between the instances that Kysely derives", async (t) => {
    const rig = await ownRig(t, KYSELY_MYSQL, { connections: 3 });
    const options = { dialect: "mysql", maxTransactions: 1 } as const;

    expect(
      await crowd(rig, [kyselyLedger(rig.db, options), kyselyLedger(rig.db.withoutPlugins(), options)]),
    ).toBe(1);
  });

  test("is shared by a Prisma client and those that extend it", async (t) => {
    const rig = await ownRig(t, PRISMA_POSTGRES);
    const clients = [rig.db, rig.db.$extends({}), rig.db.$extends({}).$extends({})];
    const ledgers = clients.map((client) =>
      prismaLedger(client, { dialect: "postgres", maxTransactions: 1 }),
    );

    expect(await crowd(rig, ledgers)).toBe(1);
  });

  test("turns a call away in the end, in every mode, and holds up no transaction without a callback", async (t) => {
    const rig = await ownRig(t, PG, { connections: 2 });
    const held = await rig.pause((finish) =>
      rig.server({ mode: "off" }).call('replay(item: "jam")', { finish }),
    );
    const servers = ["enforce", "observe", "off"].map((mode) => rig.server({ mode }));
    const answers = Promise.all(servers.map(({ call }) => call('replay(item: "tea")')));

    expect(await rig.server().dedupe.remember("Mutation.forever", { item: "oil" })).toHaveLength(1);
    expect(await answers).toEqual(Array(3).fill("DEDUPE_UNAVAILABLE"));
    for (const { events } of servers)
      expect(events("storeError")).toMatchObject([
        { error: { message: expect.stringContaining("maxTransactions") } },
      ]);
    expect([await held.end("held"), await rig.call('replay(item: "tea")')]).toEqual(["held", "tea #2"]);
  });

  test("gets back, once, the turn of a callback that hangs after losing its connection", async (t) => {
    const rig = await ownRig(t, PG, { connections: 2 });
    const hung = await rig.holdOpen('replay(item: "jam")');
    await rig.exec("select pg_terminate_backend(?)", [hung.seen.processID]);

    expect([await rig.call('replay(item: "tea")'), await hung.end()]).toEqual([
      "tea #2",
      "DEDUPE_UNAVAILABLE",
    ]);
    expect(await crowd(rig, [rig.ledger])).toBe(1);
  });

  describe.concurrent("gets back the turn of a callback that hangs after its ORM has taken the connection back,", () => {
    test.for([
      ["Prisma on PostgreSQL", prismaLedger],
      ["Prisma on ledgerPool", prismaLedger],
      ["Prisma on MySQL", prismaLedger],
      ["TypeORM on PostgreSQL", typeormLedger],
      ["TypeORM 0.3.11 on PostgreSQL", typeormLedger],
    ])("on %s", async ([name, makeLedger], t) => {
      const rig = await ownRig(t, stackNamed(name), { connections: 1 });
      const ledger = makeLedger(rig.db, { dialect: rig.stack.dialect, maxTransactions: 1 });
      const call = callerOn(rig, ledger);
      const hung = await rig.pause((wait) => call("jam", wait));
      // Waits for the pool's one connection.
      await rig.raw(rig.db, "select 1");

      expect([await call("tea", () => "sold"), await hung.end()]).toEqual([
        "sold",
        expect.stringMatching("idle for too long"),
      ]);
    });
  });

  test.concurrent.for([
    ["a query that is still running", () => ({})],
    [
      "a longer timeout of its own",
      (db) => ({ transaction: (body) => db.$transaction(body, { timeout: 60_000 }) }),
    ],
  ])(
    "leaves a callback on Prisma its turn past the client's timeout, if %s keeps its connection",
    async ([, optionsFor], t) => {
      const rig = await ownRig(t, PRISMA_POSTGRES);
      const ledger = prismaLedger(rig.db, { dialect: "postgres", maxTransactions: 1, ...optionsFor(rig.db) });
      const call = callerOn(rig, ledger);
      await rig.exec("begin; lock table sales");
      const blocked = call("jam", (tx) => rig.insert(tx, "jam"));
      await lockWaiters(rig.url, 1);
      // Each waits 5 s for a turn, and so the second waits past the timeout.
      const answers = [await call("tea", () => "sold"), await call("tea", () => "sold")];
      await rig.exec("rollback");
      await blocked;

      expect(answers).toEqual(Array(2).fill("DEDUPE_UNAVAILABLE"));
    },
  );

  test("gets back the turn of a call that fails", async (t) => {
    const rig = await ownRig(t, PG, { connections: 2 });
    const answers = [1, 2, 3].map((item) => rig.call(`replay(item: "${item}")`, { finish: () => fail() }));

    expect(await Promise.all(answers)).toEqual(Array(3).fill("failed"));
  });

  test("must be a whole number above 0", async (t) => {
    const [onPg, onKnex] = [await ownRig(t, PG), await ownRig(t, KNEX_MYSQL)];
    for (const maxTransactions of [0, 1.5, "4"]) {
      for (const make of [
        () => pgLedger(onPg.db, { maxTransactions }),
        () => postgresLedger(drizzle(onPg.db), { maxTransactions }),
        () => knexLedger(onKnex.db, { maxTransactions }),
        () => sqlLedger({ dialect: "mysql", transaction() {}, query() {}, maxTransactions }),
      ])
        expect(make).toThrow(/Ledger: maxTransactions must be a whole number from 1/);
    }
  });
});
