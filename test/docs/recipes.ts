// What each recipe promises.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, vi } from "vitest";
import { memoryStore } from "../../dist/dedupe/index.js";
import { ROOT } from "../cli/run.js";
import { type Cases, callerOf, database, executable, newDedupe, serve } from "./example.js";

export const recipes: Cases = {
  async "docs/recipes.md#sign-up"({ sdl, run }) {
    const { signUp } = await run(await database());
    const call = serve(sdl, { signUp });
    expect(await call('signUp(email: "Ada@example.com")')).toBe("1");
    expect(await call('signUp(email: "ada@example.com ")')).toBe("DUPLICATE");
    expect(await serve(sdl, { signUp })('signUp(email: "ADA@example.com")')).toBe("DUPLICATE");
  },

  async "docs/recipes.md#checkout"({ sdl, run }) {
    const given = { ...(await database()), sendReceipt: vi.fn() };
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
    expect(given.sendReceipt).toHaveBeenCalledTimes(3);
  },

  async "docs/recipes.md#booking-several-seats"({ sdl, run }) {
    const given = await database();
    const dedupe = newDedupe({ ledger: given.ledger, onEvent() {} });
    const { book, cancel } = await run({ ...given, dedupe });
    const call = serve(sdl, { book, cancel }, dedupe);
    expect(await call('book(showId: 1, seatIds: ["A1", "A2"])')).toBe("1");
    expect(await call('book(showId: 1, seatIds: ["A3", "A2"])')).toBe("DUPLICATE");
    expect(await call('book(showId: 1, seatIds: ["A3"])')).toBe("2");
    expect(await call("cancel(id: 1)")).toBe(true);
    expect(await call('book(showId: 1, seatIds: ["A2"])')).toBe("3");
  },

  async "docs/recipes.md#a-payment-provider"({ sdl, run }) {
    const charge = vi
      .fn(async () => ({ id: "paid" }))
      .mockRejectedValueOnce(Object.assign(new Error("Declined"), { declined: true }))
      .mockRejectedValueOnce(new Error("Timed out"));
    const dedupe = newDedupe({ onEvent() {} });
    const call = serve(sdl, { pay: (await run({ provider: { charge } })).pay }, dedupe);
    const pay = (key: string) => call(`pay(invoiceId: 7, idempotencyKey: "${key}")`);
    expect([await pay("a"), await pay("b"), await pay("b"), await pay("c")]).toEqual([
      "Declined",
      "Timed out",
      "DUPLICATE",
      "DUPLICATE",
    ]);
    await dedupe.forget("Mutation.pay", { invoiceId: 7 }, { caller: "ada", idempotencyKey: "b" });
    expect([await pay("b"), await pay("b")]).toEqual(["paid", "paid"]);
    const [a, b, ...later] = charge.mock.calls.map(([, options]) => options.idempotencyKey);
    expect(a).not.toBe(b);
    expect(later).toEqual([b]);
  },

  async "docs/recipes.md#update-mutations"({ sdl }) {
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

  async "docs/recipes.md#errors-as-data"({ sdl, run }) {
    const invite = vi
      .fn(() => ({ userErrors: [] }))
      .mockReturnValueOnce({ userErrors: [{ code: "FULL", message: "No seat is left." }] });
    const call = serve(sdl, { invite }, (await run({ store: memoryStore() })).dedupe);
    for (const userErrors of [[{ code: "FULL" }], [], [{ code: "DUPLICATE" }]]) {
      expect(await call('invite(email: "a") { userErrors { code } }')).toEqual({ userErrors });
    }
  },

  async "docs/recipes.md#authorisation-order"({ run }) {
    const dedupe = newDedupe();
    const sdl = "type Mutation { reveal: String @dedupe(onDuplicate: REPLAY) }";
    const executableSchema = executable([dedupe.typeDefs, sdl], { reveal: () => "secret" });
    const call = callerOf((await run({ dedupe, executableSchema })).schema);
    expect(await call("reveal", { mayWrite: true })).toBe("secret");
    expect(await call("reveal", { mayWrite: false })).toBe("FORBIDDEN");
  },

  async "docs/recipes.md#changing-the-user-rule"({ sdl }) {
    const directive = /@dedupe.*/.exec(sdl)?.[0].replace('"name,age"', '"name,age", "age,sex"');
    expect(readFileSync(join(ROOT, "schema.graphql"), "utf8")).toContain(directive);
    const call = serve(`${sdl} enum Sex { OTHER } scalar User`, { createUser: () => "made" });
    const create = (name: string) => call(`createUser(name: "${name}", age: 1, sex: OTHER)`);
    expect([await create("a"), await create("b"), await create("A")]).toEqual(["made", "made", "DUPLICATE"]);
  },
};
