// The ledger's statements travel with an ORM's own BEGIN and COMMIT, and leave its connection as they found it.
import { once } from "node:events";
import { createRequire } from "node:module";
import { connect, createServer } from "node:net";
import { PgInstrumentation } from "@opentelemetry/instrumentation-pg";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import pg from "pg";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { kyselyLedger, ledgerPool } from "../../../src/dedupe/sql.js";
import { PG, type Stack } from "../../ledger/stack.js";
import { fail, ownRig, type Rig } from "../../ledger/suite/rig.js";
import { startPgBouncer } from "../../support/pgbouncer.js";
import { LOOPBACK } from "../../support/ports.js";
import { missing } from "../../support/programs.js";
import { LENT_STACKS, stackNamed } from "./stacks.js";

// A sweep's round trips would be counted too.
vi.mock("../../../src/dedupe/ledger/sweeper.js", async (original) => ({
  ...(await original()),
  startSweeping: () => async () => {},
}));

const TEA = 'replay(item: "tea")';
/** The start of PostgreSQL's message ReadyForQuery, which ends each round trip. */
const READY = "Z\0\0\0\x05";

/** A rig behind a relay. `tripsOf` counts the round trips that `work` makes. */
async function counted(t, stack: Stack, { pooler = async (url: string) => url, connections = 1 } = {}) {
  let received = "";
  async function route(databaseUrl: string) {
    const url = new URL(await pooler(databaseUrl));
    const port = Number(url.port);
    const relay = createServer({ noDelay: true }, (client) => {
      const server = connect({ host: LOOPBACK, port, noDelay: true });
      server.on("data", (bytes) => (received += bytes.toString("latin1")));
      for (const socket of [client, server]) socket.on("error", () => {});
      client.pipe(server).pipe(client);
    });
    await once(relay.listen(0, LOOPBACK), "listening");
    t.onTestFinished(() => void relay.close());
    return Object.assign(url, { port: relay.address().port }).href;
  }
  const rig = await ownRig(t, stack, { route, connections });
  async function tripsOf(work: () => Promise<unknown>): Promise<number> {
    received = "";
    await work();
    return received.split(READY).length - 1;
  }
  return { ...rig, tripsOf };
}

/** A server past its first calls, which learn about the connection and the field. */
async function warm(rig: Rig, options?: object) {
  const server = rig.server(options);
  for (const item of [1, 2, 3]) expect(await server.call(`replay(item: "${item}")`)).toMatch(`${item} #`);
  await rig.exec("delete from sales");
  return server;
}

describe.skipIf(missing("postgres")).each(LENT_STACKS)("$name", (stack) => {
  test("takes three round trips for a new key and one insert", async (t) => {
    const rig = await counted(t, stack);
    const { call } = await warm(rig);

    expect(await rig.tripsOf(() => call(TEA))).toBe(3);
    expect([await rig.call(TEA), await rig.sales()]).toEqual(["tea #4", ["tea"]]);
  });

  test.skipIf(missing("pgbouncer"))(
    "takes as many through PgBouncer, on any of its connections",
    async (t) => {
      const rig = await counted(t, stack, { pooler: startPgBouncer, connections: 6 });
      const { call } = await warm(rig);
      expect(await rig.tripsOf(() => call(TEA))).toBe(3);

      const fields = Array.from({ length: 20 }, (_, item) => `replay(item: "jam ${item}")`);
      const answers = await Promise.all(fields.map((field) => call(field)));
      expect(await Promise.all(fields.map((field) => rig.call(field)))).toEqual(answers);
      expect(await rig.sales()).toHaveLength(21);
    },
  );

  test.for([
    ["the commit", "alter table sales add unique (item) deferrable initially deferred"],
    ["the ledger's last statement", "alter table dedupe_claims add check (result is null) not valid"],
  ])("rejects when %s fails, and gives back a connection with no transaction", async ([, change], t) => {
    const rig = await ownRig(t, stack, { connections: 1 });
    const { error } = await warm(rig);
    await rig.exec(change);
    const { originalError } = await error(TEA, { finish: (tx) => rig.insert(tx, "tea").then(() => "sold") });
    await rig.raw(rig.db, "insert into sales values ('outside')");

    expect(`${originalError.message} ${originalError.cause?.originalMessage}`).toMatch(/constraint/i);
    expect([await rig.sales(), (await rig.claims()).length]).toEqual([["outside"], 3]);
  });

  test("gives a deferred constraint's error as the ORM's own, from the first call on", async (t) => {
    const rig = await ownRig(t, stack, { connections: 1 });
    await rig.exec("alter table sales add unique (item) deferrable initially deferred");
    const twice = (tx) => rig.raw(tx, "insert into sales values ('jam'), ('jam')");
    const own = await inTransaction(rig.db, twice).catch((error) => error);
    const errors = [await rig.server().error(TEA, { finish: twice })];
    errors.push(await (await warm(rig)).error(TEA, { finish: twice }));

    for (const { originalError } of errors)
      expect([originalError.name, originalError.message]).toEqual([own.name, own.message]);
  });

  test("holds the callback to a row-level policy, and leaves its tenant on no connection", async (t) => {
    const rig = await ownRig(t, stack, { connections: 1 });
    const { call } = await warm(rig);
    // Roles belong to the whole server, which other test files share.
    const role = `tenant_of_${new URL(rig.url).pathname.slice(1)}`;
    await rig.exec(`create role ${role}; grant insert on sales to ${role}; alter table sales enable row level security;
      create policy own on sales with check (item = current_setting('app.tenant'))`);
    const sellAs = (tenant) => async (tx) => {
      await rig.raw(
        tx,
        `select set_config('role', '${role}', true), set_config('app.tenant', '${tenant}', true)`,
      );
      await rig.raw(tx, "insert into sales values ('ann')");
      return "sold";
    };
    const callAs = (tenant) => call(TEA, { resolve: (_args, info) => rig.ledger.once(info, sellAs(tenant)) });
    const left = "select current_setting('role') || current_setting('app.tenant') as settings";

    expect(await callAs("bob")).toMatch("row-level security");
    expect([await callAs("ann"), await rig.call(TEA), await rig.sales()]).toEqual(["sold", "sold", ["ann"]]);
    expect(await rig.raw(rig.db, left)).toEqual([{ settings: "none" }]);
  });

  test("acknowledges no callback that has lost or ended its transaction", async (t) => {
    const rig = await ownRig(t, stack, { connections: 1 });
    const { call } = await warm(rig);
    for (const text of ["select 1 / 0", "rollback", "/**/ rollback", "rollback and chain"]) {
      const finish = (tx) => rig.raw(tx, text).then(String, String);
      expect(await call(TEA, { finish }), text).toMatch(/rolled back all|ended the transaction itself/);
    }

    expect([await rig.sales(), (await rig.claims()).length]).toEqual([[], 3]);
  });

  test("loses no call to DISCARD ALL", async (t) => {
    const rig = await ownRig(t, stack, { connections: 1 });
    const { call } = await warm(rig);
    await rig.raw(rig.db, "discard all");

    expect([await call(TEA), await rig.sales()]).toEqual(["tea #4", ["tea"]]);
  });

  test("keeps the user's own transactions whole beside the ledger's", async (t) => {
    const rig = await ownRig(t, stack, { connections: 4 });
    const { call } = await warm(rig);
    const own = (item) =>
      inTransaction(rig.db, (tx) => rig.insert(tx, "own").then(() => item % 2 && fail())).catch(() => {});
    // Each starts just ahead of one of the ledger's.
    const resolve = ({ item }, info) => Promise.all([own(item), rig.sell(info, "tea")]);
    await Promise.all(
      Array.from({ length: 20 }, (_, item) => call(`replay(item: "${10 + item}")`, { resolve })),
    );

    expect(await rig.sales()).toEqual([...Array(10).fill("own"), ...Array(20).fill("tea")]);
  });

  test("closes a connection on which its last statements have timed out", async (t) => {
    const rig = await ownRig(t, stack, { connections: 1, route: (url) => `${url}?query_timeout=1500` });
    const { call } = await warm(rig);
    await rig.exec(`create function stall() returns trigger language plpgsql
        as 'begin perform pg_advisory_xact_lock(1); raise exception ''late''; end';
      create trigger stall before update on dedupe_claims for each row execute function stall();
      select pg_advisory_lock(1)`);
    expect(await call(TEA)).toBe("DEDUPE_UNAVAILABLE");
    await rig.raw(rig.db, "insert into sales values ('outside')");
    await rig.exec("select pg_advisory_unlock(1)");

    expect(await rig.sales()).toEqual(["outside"]);
  });
});

function inTransaction(db, body): Promise<unknown> {
  if (db.$transaction) return db.$transaction(body);
  return db.selectFrom ? db.transaction().execute(body) : db.transaction(body);
}

describe.skipIf(missing("postgres"))("ledgerPool", () => {
  const KYSELY = stackNamed("Kysely on ledgerPool");

  test("takes four round trips under the option transaction, at its isolation level", async (t) => {
    const rig = await counted(t, KYSELY);
    const transaction = (body) => rig.db.transaction().setIsolationLevel("serializable").execute(body);
    const ledger = kyselyLedger(rig.db, { dialect: "postgres", transaction });
    const insert = (item) => `insert into sales values (current_setting('transaction_isolation')) -- ${item}`;
    const resolve = ({ item }, info) =>
      ledger.once(info, (tx) => rig.raw(tx, insert(item)).then(() => `${item} #`));
    const { call } = await warm(rig, { ledger, resolve });

    expect([await rig.tripsOf(() => call(TEA)), await rig.sales()]).toEqual([4, ["serializable"]]);
  });

  test("tells the ledger the size of the pool, so that even the first callbacks leave a connection free", async (t) => {
    const rig = await ownRig(t, KYSELY, { connections: 3 });
    const { call } = rig.server();
    const finish = () => rig.raw(rig.db, "select 1").then(() => "sold");
    const answers = Array.from({ length: 12 }, (_, item) => call(`replay(item: "tea ${item}")`, { finish }));

    expect(await Promise.all(answers)).toEqual(Array(12).fill("sold"));
  });

  test("is still a pg.Pool, and changes neither the pool nor its clients", async (t) => {
    const pool = (await ownRig(t, PG, { connections: 1 })).db;
    const members = Reflect.ownKeys(pool);
    const wrapped = ledgerPool(pool);
    const client = await wrapped.connect();
    client.release();
    const own = await pool.connect();
    own.release();

    expect(wrapped).toBeInstanceOf(pg.Pool);
    expect([(await wrapped.query("select 1 as one")).rows, wrapped.idleCount]).toEqual([[{ one: 1 }], 1]);
    expect([Reflect.ownKeys(pool), own.query]).toEqual([members, pg.Client.prototype.query]);
  });

  test("refuses anything else", () => {
    for (const other of [undefined, "postgres://db", { connectionString: "postgres://db" }, new pg.Client()])
      expect(() => ledgerPool(other)).toThrow("ledgerPool: pass a pg.Pool.");
  });
});

describe.skipIf(missing("postgres"))("under OpenTelemetry's pg instrumentation with SQL comments,", () => {
  const spans = new InMemorySpanExporter();
  beforeAll(() => {
    const instrumentation = new PgInstrumentation({ addSqlCommenterCommentToQueries: true });
    instrumentation.setTracerProvider(
      new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] }),
    );
    // It patches pg when that is next required.
    createRequire(import.meta.url)("pg");
    return () => instrumentation.disable();
  });

  test.for(LENT_STACKS)("$name takes three round trips, and each is traced", async (stack, t) => {
    const rig = await counted(t, stack);
    const { call } = await warm(rig);
    spans.reset();

    expect(await rig.tripsOf(() => call(TEA))).toBe(3);
    const traced = JSON.stringify(spans.getFinishedSpans().map(({ attributes }) => attributes));
    expect(traced).toMatch(/(begin|start transaction).*dedupe_claims.*sales.*dedupe_claims.*commit/i);
    expect([await rig.call(TEA), await rig.sales()]).toEqual(["tea #4", ["tea"]]);
  });
});
