// What each recipe promises.
import { createHash } from "node:crypto";
import { setImmediate as nextTurn } from "node:timers/promises";
import { drizzle } from "drizzle-orm/node-postgres";
import { integer, jsonb, pgTable, serial, text } from "drizzle-orm/pg-core";
import { GraphQLClient } from "graphql-request";
import { createYoga } from "graphql-yoga";
import pg from "pg";
import { expect, onTestFinished, vi } from "vitest";
import { postgresLedger } from "../../dist/dedupe/drizzle.js";
import { memoryStore } from "../../dist/dedupe/index.js";
import { ledgerSql } from "../../dist/dedupe/sql.js";
import { newDatabase } from "../support/database.js";
import { type Cases, callerOf, executable, newDedupe, serve } from "./example.js";

async function database() {
  const pool = new pg.Pool({ connectionString: await newDatabase("postgres") });
  onTestFinished(() => pool.end());
  await pool.query(`${ledgerSql("postgres").join(";")};
    CREATE TABLE accounts (id serial, email text, "emailKey" text UNIQUE);
    CREATE TABLE orders (id serial, sku text, quantity integer);
    CREATE TABLE jobs (name text, "orderId" integer);
    CREATE TABLE bookings (id serial, "showId" text, "seatIds" jsonb)`);
  const db = drizzle(pool);
  return {
    db,
    ledger: postgresLedger(db),
    accounts: pgTable("accounts", { id: serial(), email: text(), emailKey: text() }),
    orders: pgTable("orders", { id: serial(), sku: text(), quantity: integer() }),
    jobs: pgTable("jobs", { name: text(), orderId: integer() }),
    bookings: pgTable("bookings", { id: serial(), showId: text(), seatIds: jsonb() }),
  };
}

export const recipes: Cases = {
  async "docs/guides/recipes.md#testing-a-mutation"({ run }) {
    const { db, ledger, orders, jobs } = await database();
    const dedupe = newDedupe({ ledger });
    const createOrder = (_, { sku }, _context, info) =>
      ledger.once(info, async (tx) => {
        const [{ id }] = await tx.insert(orders).values({ sku }).returning();
        await tx.insert(jobs).values({ orderId: id });
        return id;
      });
    const sdl = 'type Mutation { createOrder(sku: String!): ID @dedupe(keys: ["sku"]) }';
    const yoga = createYoga({ schema: dedupe.apply(executable([dedupe.typeDefs, sdl], { createOrder })) });
    const client = new GraphQLClient("http://localhost/graphql", { fetch: yoga.fetch });
    const CREATE_ORDER = "mutation ($sku: String!) { createOrder(sku: $sku) }";
    await run({ dedupe, client, CREATE_ORDER, db, orders, jobs });
    expect(await db.$count(orders)).toBe(7);
  },

  async "docs/guides/recipes.md#sign-up"({ sdl, run }) {
    const { signUp } = await run(await database());
    const call = serve(sdl, { signUp });
    expect(await call('signUp(email: "Ada@example.com")')).toBe("1");
    expect(await call('signUp(email: "ada@example.com ")')).toBe("DUPLICATE");
    expect(await serve(sdl, { signUp })('signUp(email: "ADA@example.com")')).toBe("DUPLICATE");
  },

  async "docs/guides/recipes.md#checkout"({ sdl, run }) {
    const given = await database();
    const { createOrder } = await run(given);
    const order = (key: string) =>
      serve(
        sdl,
        { createOrder },
        newDedupe({ ledger: given.ledger }),
      )(`createOrder(input: { sku: "tea", quantity: 1 }, idempotencyKey: ${key}) { id }`);
    const orders = [];
    for (const key of ['"a"', '"a"', '"b"', "null", "null"]) orders.push(await order(key));
    expect(orders.map(({ id }) => id)).toEqual(["1", "1", "2", "3", "3"]);
    expect((await given.db.select().from(given.jobs)).map(({ orderId }) => orderId)).toEqual([1, 2, 3]);
  },

  async "docs/guides/recipes.md#booking-several-seats"({ sdl, run }) {
    const given = await database();
    const dedupe = newDedupe({ ledger: given.ledger, onEvent() {} });
    const { book, cancel } = await run(given);
    const call = serve(sdl, { book, cancel }, dedupe);
    expect(await call('book(showId: 1, seatIds: ["A1", "A2"])')).toBe("1");
    expect(await call('book(showId: 1, seatIds: ["A3", "A2"])')).toBe("DUPLICATE");
    expect(await call('book(showId: 1, seatIds: ["A3"])')).toBe("2");
    expect(await call("cancel(id: 1)")).toBe(true);
    expect(await call('book(showId: 1, seatIds: ["A2"])')).toBe("3");
    expect([await call("cancel(id: 1)"), await call("cancel(id: 9)")]).toEqual([true, false]);
    expect(await call('book(showId: 1, seatIds: ["A2"])')).toBe("DUPLICATE");
  },

  async "docs/guides/recipes.md#update-mutations"({ sdl }) {
    let running = 0;
    async function edit(): Promise<string> {
      running++;
      await nextTurn();
      return running-- === 1 ? "alone" : "together";
    }
    const call = serve(sdl, { rename: edit, archive: edit });
    const edits = ['rename(id: 1, title: "A")', "archive(id: 1)", 'rename(id: 1, title: "A")'];
    expect(await Promise.all(edits.map((field) => call(field)))).toEqual(["alone", "alone", "alone"]);
  },

  async "docs/guides/recipes.md#errors-as-data"({ sdl, run }) {
    const invite = vi
      .fn(() => ({ userErrors: [] }))
      .mockReturnValueOnce({ userErrors: [{ code: "FULL", message: "No seat is left." }] });
    const call = serve(sdl, { invite }, (await run({ store: memoryStore() })).dedupe);
    for (const userErrors of [[{ code: "FULL" }], [], [{ code: "DUPLICATE" }]]) {
      expect(await call('invite(email: "a") { userErrors { code } }')).toEqual({ userErrors });
    }
  },

  async "docs/guides/recipes.md#transfers"({ sdl }) {
    const balances = { a: 100, b: 100, c: 100 };
    async function add(changes: [string, number][]): Promise<boolean> {
      const before = { ...balances };
      await nextTurn();
      for (const [account, cents] of changes) balances[account] = before[account] + cents;
      return true;
    }
    const call = serve(sdl, {
      transfer: (_, { from, to, cents }) =>
        add([
          [from, -cents],
          [to, cents],
        ]),
      withdraw: (_, { accountId, cents }) => add([[accountId, -cents]]),
    });
    const transfer = (from: string, to: string) => call(`transfer(from: "${from}", to: "${to}", cents: 10)`);
    await Promise.all([
      transfer("a", "b"),
      transfer("b", "c"),
      transfer("b", "a"),
      call('withdraw(accountId: "b", cents: 5)'),
    ]);
    expect(balances).toEqual({ a: 100, b: 85, c: 110 });
  },

  async "docs/guides/recipes.md#tenants"({ sdl, run }) {
    const { dedupe, freeSlug } = await run({ store: memoryStore() });
    let made = 0;
    const call = serve(sdl, { createProject: () => ++made, claimSubdomain: () => ++made }, dedupe);
    const create = (tenantId?: string, userId = "ada") =>
      call('createProject(slug: "web")', { tenantId, userId });
    const answers = [
      await create("x"),
      await create("y"),
      await create("x"),
      await create("x", "bo"),
      await create(),
    ];
    expect(answers).toEqual(["1", "2", "1", "DUPLICATE", "CALLER_REQUIRED"]);
    await freeSlug("x", "web");
    expect([await create("x"), await create("y")]).toEqual(["3", "2"]);
    const claim = (tenantId: string) => call('claimSubdomain(name: "shop")', { tenantId });
    expect([await claim("x"), await claim("y")]).toEqual(["4", "DUPLICATE"]);
  },

  async "docs/guides/recipes.md#uploads"({ sdl, run }) {
    const saved: string[] = [];
    const { attach } = await run({ saveFile: (bytes: Buffer) => saved.push(bytes.toString()) });
    const dedupe = newDedupe();
    const yoga = createYoga({
      schema: dedupe.apply(executable([dedupe.typeDefs, sdl], { attach })),
      logging: false,
    });
    async function upload(text: string, checksumOf = text) {
      const sha256 = createHash("sha256").update(checksumOf).digest("hex");
      const query = `mutation ($file: File!) { attach(file: $file, sha256: "${sha256}", idempotencyKey: "k") }`;
      const body = new FormData();
      body.set("operations", JSON.stringify({ query, variables: { file: null } }));
      body.set("map", '{ "0": ["variables.file"] }');
      body.set("0", new File([text], "note.txt"));
      const response = await yoga.fetch(new Request("http://localhost/graphql", { method: "POST", body }));
      const { data, errors } = await response.json();
      return errors ? (errors[0].extensions?.code ?? errors[0].message) : data.attach;
    }
    const answers = [
      await upload("on", "one"),
      await upload("one"),
      await upload("one"),
      await upload("two"),
    ];
    expect(answers).toEqual(["The file is damaged.", "1", "1", "IDEMPOTENCY_KEY_MISMATCH"]);
    expect(saved).toEqual(["one"]);
  },

  async "docs/guides/recipes.md#authorisation-order"({ run }) {
    const assertOwner = vi.fn();
    const publishPost = vi.fn(() => "secret");
    const { dedupe, publish } = await run({ store: memoryStore(), assertOwner, publishPost });
    const sdl = "type Mutation { publish(postId: ID): String @dedupe(onDuplicate: REPLAY) }";
    const ada = { userId: "ada", permissions: ["publish"] };

    const applied = serve(sdl, { publish: () => "secret" }, dedupe);
    expect(await applied("publish(postId: 1)", ada)).toBe("secret");
    expect(await applied("publish(postId: 1)", { ...ada, permissions: [] })).toBe("FORBIDDEN");

    const call = callerOf(executable([dedupe.typeDefs, sdl], { publish }));
    expect([await call("publish(postId: 2)", ada), await call("publish(postId: 2)", ada)]).toEqual([
      "secret",
      "secret",
    ]);
    assertOwner.mockRejectedValue(new Error("Not yours."));
    expect(await call("publish(postId: 2)", ada)).toBe("Not yours.");
    expect(publishPost).toHaveBeenCalledTimes(1);
  },
};
