import { GraphQLError } from "graphql";
import { describe, expect, test } from "vitest";
import { guarded } from "./harness.js";

const SDL = `type Mutation {
  invite(email: String): Json @dedupe(keys: ["email"])
  order(sku: String, key: String): Json @dedupe(onDuplicate: REPLAY, idempotencyKey: "key")
  lock: Json @dedupe(keys: [])
}`;
const INVITE = 'invite(email: "ada@example.com")';

describe("authorize", () => {
  async function authorize({ revoked }, info) {
    if (revoked) throw new GraphQLError(info.fieldName, { extensions: { code: "FORBIDDEN" } });
  }

  test("refuses before a replay or a rejection, so that the caller learns nothing", async () => {
    const { call, runs } = guarded(SDL, { authorize });
    for (const field of [INVITE, 'order(sku: "a")']) {
      await call(field);
      expect(await call(field, { revoked: true })).toBe("FORBIDDEN");
    }
    expect(await call('order(sku: "a", key: "")', { revoked: true })).toBe("FORBIDDEN");
    expect([await call('order(sku: "a")'), runs.length]).toEqual([2, 2]);
  });

  test("runs before caller, which may read what it set, and a refused call takes no key", async () => {
    const { call } = guarded(SDL, {
      async authorize(context, info) {
        await authorize(context, info);
        context.user = "ann";
      },
      caller: ({ user }, info) => user && `${user} ${info.fieldName}`,
    });
    expect(await call('order(sku: "a")', { revoked: true })).toBe("FORBIDDEN");
    expect(await call('order(sku: "a")')).toBe(1);
  });

  test("that returns false lets nothing through", async () => {
    const { call, runs } = guarded(SDL, { authorize: () => false });
    expect([await call(INVITE), runs]).toEqual([expect.stringMatching(/must throw to refuse/), []]);
  });
});

describe("tenant", () => {
  const start = (options) => guarded(SDL, { tenant: async ({ tenant }) => tenant, ...options });

  test.each([INVITE, "lock", 'order(sku: "a")', 'order(sku: "a", key: "k")'])(
    "keeps %s private to each tenant",
    async (field) => {
      const { call, runs } = start();
      for (const tenant of ["a", "b", 7, null, "a", "b", "7", null]) await call(field, { tenant });
      expect(runs).toHaveLength(4);
    },
  );

  test("lets colleagues collide, yet never gives one the other's result", async () => {
    const { call } = start();
    const [ann, bob] = ["ann", "bob"].map((caller) => ({ tenant: "a", caller }));
    expect([await call(INVITE, ann), await call(INVITE, bob)]).toEqual([1, "DUPLICATE"]);
    expect([await call('order(sku: "a")', ann), await call('order(sku: "a")', bob)]).toEqual([2, 3]);
  });

  test.each([undefined, ""])("of %j is CALLER_REQUIRED", async (tenant) => {
    const error = await start().error(INVITE, { tenant });
    expect([error.extensions.code, error.message]).toEqual([
      "CALLER_REQUIRED",
      "invite needs an identified tenant.",
    ]);
  });

  test("of null has the keys of a server without tenants", async () => {
    const args = { email: "ada@example.com" };
    expect(await start().dedupe.inspect("Mutation.invite", args, { tenant: null })).toEqual(
      await guarded(SDL).dedupe.inspect("Mutation.invite", args),
    );
  });

  test("must be named to inspect, remember and forget", async () => {
    const { call, dedupe } = start();
    const target = ["Mutation.invite", { email: "ada@example.com" }];
    await dedupe.remember(...target, { tenant: "a" });
    expect([await call(INVITE, { tenant: "a" }), await call(INVITE, { tenant: "b" })]).toEqual([
      "DUPLICATE",
      1,
    ]);

    await expect(dedupe.forget(...target)).rejects.toThrow(/private to a tenant/);
    expect(await dedupe.forget(...target, { tenant: "a" })).toHaveLength(1);
    expect([await call(INVITE, { tenant: "a" }), await call(INVITE, { tenant: "b" })]).toEqual([
      2,
      "DUPLICATE",
    ]);
  });
});
