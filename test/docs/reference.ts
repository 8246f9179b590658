import { expect } from "vitest";
import { type Cases, newDedupe, serve } from "./example.js";

const SUBSCRIBE_SDL = 'type Mutation { subscribe(email: String!): Boolean @dedupe(keys: ["email"]) }';
const SUBSCRIBE = 'subscribe(email: "ada@example.com")';
const ORDER_SDL = `
  input OrderInput { sku: String, quantity: Int }
  type Order { id: ID }
  type Mutation { createOrder(input: OrderInput!): Order @dedupe(onDuplicate: REPLAY) }`;
const ORDER = 'createOrder(input: { sku: "tea", quantity: 1 }) { id }';

const subscribe = () => true;

async function expectSecondRefused(call, first = SUBSCRIBE, second = first) {
  expect([true, "1"]).toContain(await call(first));
  expect(await call(second)).toBe("DUPLICATE");
}

export const reference: Cases = {
  async "docs/reference/directive.md#the-dedupe-directive"({ sdl }) {
    const user = (name: string) => `createUser(name: "${name}", age: 36, sex: "f")`;
    await expectSecondRefused(serve(sdl, { createUser: () => 1 }), user("Ada"), user("Bo"));
  },

  async "docs/reference/directive.md#idempotency-keys"({ sdl }) {
    let payments = 0;
    const call = serve(sdl, { pay: () => ++payments });
    const pay = (key: string) => call(`pay(cents: 5, key: "${key}")`);
    expect([await pay("a"), await pay("a"), await pay("b")]).toEqual(["1", "1", "2"]);
  },

  async "docs/reference/directive.md#rules"({ run }) {
    const { rules } = await run();
    const dedupe = newDedupe({ rules, idempotencyKey: (context) => context.key });
    let runs = 0;
    const next = () => ++runs;
    const call = serve(
      "type Mutation { createOrder: Int, rename: Int, createToken: Int }",
      { createOrder: next, rename: next, createToken: next },
      dedupe,
    );
    const twice = async (field: string, key?: string) => [
      await call(field, { key }),
      await call(field, { key }),
    ];
    expect(await twice("createOrder")).toEqual([1, 1]);
    expect(await twice("rename")).toEqual([2, 3]);
    expect(await twice("rename", "a")).toEqual([4, 4]);
    expect(await twice("createToken", "a")).toEqual([5, 6]);
  },

  async "docs/reference/directive.md#groups"({ sdl }) {
    const call = serve(sdl, { signUp: () => 1, importUsers: () => 2 });
    await expectSecondRefused(call, 'signUp(input: { email: "a" })', 'importUsers(users: [{ email: "a" }])');
  },

  async "docs/reference/library.md#stored-results"({ run }) {
    class Order {
      constructor(readonly id: string) {}
    }
    const call = serve(ORDER_SDL, { createOrder: () => new Order("7") }, newDedupe(await run()));
    const context = { loadOrder: async (id: string) => new Order(`${id}, loaded`) };
    expect([await call(ORDER, context), await call(ORDER, context)]).toEqual([
      { id: "7" },
      { id: "7, loaded" },
    ]);
  },

  async "docs/reference/library.md#classes"({ run }) {
    class Money {
      readonly #cents: number;
      constructor(cents: number) {
        this.#cents = cents;
      }
      get cents() {
        return this.#cents;
      }
    }
    class Order {
      readonly total = new Money(7);
      get id() {
        return this.total.cents;
      }
    }
    const call = serve(ORDER_SDL, { createOrder: () => new Order() }, newDedupe(await run({ Order, Money })));
    expect([await call(ORDER), await call(ORDER)]).toEqual([{ id: "7" }, { id: "7" }]);
  },

  async "docs/reference/library.md#inspect-remember-and-forget"({ run }) {
    const dedupe = newDedupe();
    const call = serve(SUBSCRIBE_SDL, { subscribe }, dedupe);
    const kept = { kind: "listed", key: ["email"], state: "kept", heldIn: ["store"] };
    expect({ ...(await run({ dedupe })) }).toMatchObject({ statuses: [kept], freed: [kept] });
    expect(await call(SUBSCRIBE)).toBe(true);
  },
};
