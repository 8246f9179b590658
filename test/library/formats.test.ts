// What users have stored must open in every later release. Nothing here may change: see docs/contributing/formats.md.
import { createHash, createHmac } from "node:crypto";
import { buildSchema } from "graphql";
import { describe, expect, test } from "vitest";
import { KeyMaker } from "../../src/dedupe/identity/keys.js";
import { typeDefs } from "../../src/dedupe/schema/directive.js";
import { RuleReader } from "../../src/dedupe/schema/read-rules.js";
import { missing } from "../support/programs.js";
import { guarded, useRedis } from "./harness.js";

const sha = (text) => createHash("sha256").update(text).digest("base64url");

const SDL = `input User { email: String } type Mutation {
  user(name: String, age: Int): Json @dedupe(keys: ["name,age"], match: LOOSE)
  mine(input: User): Json @dedupe(keys: ["email"], scope: CALLER)
  bulk(users: [User]): Json @dedupe(keys: ["users[].email"], group: "people")
  seats(ids: [Int]): Json @dedupe(keys: ["ids[]"])
  all: Json @dedupe(keys: [])
  move(from: Int, bank: Int): Json @dedupe(keys: ["from as account, bank"])
  post(users: [User], at: Int): Json @dedupe(ignore: ["at", "users[].email"])
  order(input: Json, note: String, key: String): Json @dedupe(onDuplicate: REPLAY, idempotencyKey: "key")
}`;
const LONG = "x".repeat(300);
const TYPED = {
  z: [1.5, null, true],
  y: null,
  at: new Date(5),
  big: 7n,
  raw: Buffer.from("a"),
  set: new Set([2, 1]),
  url: new URL("a:b"),
};

test.each([
  ["user", { name: " Ann  LEE", age: 30 }, 'v1 key Mutation.user null age=30 name="ann lee"'],
  ["user", { name: LONG }, `v1 key Mutation.user null age=null name=#${sha(`"${LONG}"`)}`],
  ["mine", { input: { email: "a" } }, 'v1 key Mutation.mine "ann" email="a"'],
  ["bulk", { users: [{ email: "a" }] }, 'v1 key "people" null email="a"'],
  ["seats", { ids: [4] }, "v1 key Mutation.seats null ids[]=4"],
  ["move", { from: 1, bank: 2 }, "v1 key Mutation.move null account=1 bank=2"],
  ["post", { users: [{ email: "a" }, null], at: 5 }, 'v1 request Mutation.post "ann" users=[{},null,]'],
  ["all", {}, "v1 key Mutation.all null"],
  ["order", { key: "k" }, 'v1 idempotency Mutation.order "ann" "k"'],
  [
    "order",
    { note: null, input: TYPED },
    'v1 request Mutation.order "ann" input={"at":Date(5),"big":7n,"raw":Bytes(YQ==),"set":Set(1,2),"url":Text("a:b"),"y":null,"z":[1.5,null,true,],} note=null',
  ],
])("key %# of %s is the digest of its documented text", async (field, args, text) => {
  const [{ digest }] = await guarded(SDL).dedupe.inspect(`Mutation.${field}`, args, { caller: "ann" });
  expect(digest).toBe(sha(text));
});

test("with a secret, it is the HMAC of the same text", async () => {
  const [{ digest }] = await guarded(SDL, { secret: "s" }).dedupe.inspect("Mutation.all", {});
  expect(digest).toBe(createHmac("sha256", "s").update("v1 key Mutation.all null").digest("base64url"));
});

test.each([
  [undefined, "v1"],
  ["acme", 'v1 tenant "acme"'],
  ['a" key', 'v1 tenant "a\\" key"'],
])("for tenant %s, each key, fingerprint and Cluster tag starts with %s", (tenant, start) => {
  const schema = buildSchema(`${typeDefs} scalar Json ${SDL}`);
  const [{ rules }] = new RuleReader({ caller: () => "ann" }).read([schema], "check");
  const identity = (field, args, sentKey) => {
    const maker = new KeyMaker(
      rules.find((rule) => rule.field === `Mutation.${field}`),
      {},
    );
    const request = { args, caller: "ann", tenant, sentKey };
    const keys = maker.keys(request);
    return [keys[0].digest, maker.fingerprint(request, keys), maker.keySet(request, keys).shard()];
  };
  const digest = (text) => sha(`${start} ${text}`);
  expect(identity("seats", { ids: [4] })).toEqual([
    digest("key Mutation.seats null ids[]=4"),
    digest('request Mutation.seats "ann" ids=[4,]'),
    digest("key Mutation.seats null").slice(0, 6),
  ]);
  const request = digest('request Mutation.order "ann"');
  const sent = digest('idempotency Mutation.order "ann" "k"');
  expect(identity("order", {})).toEqual([request, request, request.slice(0, 6)]);
  expect(identity("order", {}, "k")).toEqual([sent, request, sent.slice(0, 6)]);
});

describe.skipIf(missing("redis"))("in Redis", () => {
  const redis = useRedis();
  const nameOf = (key) => `shop:v1:${sha(`v1 idempotency Mutation.order "ann" "${key}"`)}`;
  const fingerprint = sha('v1 request Mutation.order "ann" note="hi"');
  const stored = '[{"id":1,"at":2,"raw":3},7,["Date","1970-01-01T00:00:00.005Z"],["Buffer",4],[5],"YQ=="]';
  const result = { id: 7, at: new Date(5), raw: Buffer.from("a") };

  test("a stored record is replayed", async () => {
    await redis.server.call("SET", nameOf("old"), `k|owner|${fingerprint}|${stored}`);
    expect(
      await guarded(SDL, { store: redis.store({ prefix: "shop" }) }).call('order(note: "hi", key: "old")'),
    ).toEqual(result);
  });

  test("so is one that a codec made", async () => {
    await redis.server.call("SET", nameOf("coded"), `k|owner|${fingerprint}|c[7]`);
    const codec = { encode: ({ id }) => id, decode: (id) => ({ id }) };
    const { call } = guarded(SDL, { store: redis.store({ prefix: "shop" }), codec });
    expect(await call('order(note: "hi", key: "coded")')).toEqual({ id: 7 });
  });

  test("a new record has the same form", async () => {
    const running = await guarded(SDL, { store: redis.store({ prefix: "shop" }) }).hold(
      'order(note: "hi", key: "new")',
    );
    const record = async () => (await redis.server.call("GET", nameOf("new"))).split("|").toSpliced(1, 1);
    expect(await record()).toEqual(["r", fingerprint]);
    await running.end(result);
    expect(await record()).toEqual(["k", fingerprint, stored]);
  });
});
