// What a reader of the store can learn from a stored result: no password, and with a secret nothing.
import { createDecipheriv, hkdfSync } from "node:crypto";
import { unflatten } from "devalue";
import { describe, expect, test } from "vitest";
import { memoryStore } from "../../src/dedupe/index.js";
import { guarded } from "./harness.js";

const SDL = `
type User { id: Int  hasPassword: Boolean  settings: Json  wifi: Wifi  friends: [User] }
type Wifi { name: String  password: String  pinCode: String }
type Payload { user: User  clientMutationId: String }
union Found = User | Wifi
type Mutation {
  user: User @dedupe(onDuplicate: REPLAY)
  payload(clientMutationId: String): Payload @dedupe(onDuplicate: REPLAY)
  found: [Found] @dedupe(onDuplicate: REPLAY)
  raw: Json @dedupe(onDuplicate: REPLAY)
}`;

/** `texts` are the results that reached the store. `alter` changes one on its way there. */
function serving(result, { alter = (text) => text, ...options } = {}) {
  const store = memoryStore();
  const texts = [];
  const settle = store.settle.bind(store);
  store.settle = (hold, retentions) => {
    texts.push(...retentions.flatMap(({ result }) => result ?? []));
    return settle(
      hold,
      retentions.map((each) => ({ ...each, result: each.result && alter(each.result) })),
    );
  };
  const server = guarded(SDL, { store, resolve: () => result, isFailure: () => false, ...options });
  async function replayed(field) {
    const first = await server.call(field);
    expect([await server.call(field), server.runs.length]).toEqual([first, 1]);
    return first;
  }
  return { ...server, texts, replayed };
}

class Account {
  id = 1;
  passwordHash = "SECRET";
}

describe("a member that is named like a password", () => {
  const circular = { id: 1, password: "SECRET", friends: [] };
  circular.friends.push(circular);

  test.each([
    ["of a row", { id: 1, passwordHash: "SECRET", password_salt: Buffer.from("SECRET") }],
    ["that is an object", { id: 1, password: { hash: "SECRET" } }],
    ["of an instance", new Account()],
    ["that is not enumerable", Object.defineProperty({ id: 1 }, "password", { value: "SECRET" })],
    ["in a list", { id: 1, friends: [{ id: 2, pin: "SECRET" }] }],
    ["in a cycle", circular],
    ["of an object that no field shows", { id: 1, logins: new Map([[1, { password: "SECRET" }]]) }],
  ])("%s is not stored, and the rest replays with no warning", async (_, row) => {
    const { replayed, texts, events } = serving(row, { classes: { Account } });
    expect(await replayed("user { id }")).toEqual({ id: 1 });
    expect(texts).toEqual([expect.not.stringMatching(/SECRET|U0VDUkVU/)]);
    expect(events("warning")).toEqual([]);
  });

  test("is stored if its own type shows it, in any casing style", async () => {
    const wifi = { password: "guest", pin_code: "1234" };
    const resolvers = { Wifi: { pinCode: (row) => row.pin_code } };
    const { replayed, texts } = serving({ id: 1, password: "SECRET", wifi }, { resolvers });
    expect(await replayed("user { wifi { password pinCode } }")).toEqual({
      wifi: { password: "guest", pinCode: "1234" },
    });
    expect(texts[0]).not.toContain("SECRET");
  });

  test("is judged by the member of a union that __typename names", async () => {
    const { replayed, texts } = serving([
      { __typename: "User", id: 1, password: "SECRET" },
      { __typename: "Wifi", password: "guest" },
    ]);
    expect(await replayed("found { ... on Wifi { password } }")).toEqual([{}, { password: "guest" }]);
    expect(texts[0]).not.toContain("SECRET");
  });

  test("is stored if a resolver gives its object a type, and the call selects it", async () => {
    const resolvers = { User: { wifi: (row) => row.network } };
    const { replayed } = serving({ id: 1, network: { password: "guest" } }, { resolvers });
    expect(await replayed("user { wifi { password } }")).toEqual({ wifi: { password: "guest" } });
  });

  test("throws when a replay reads it, and leaves the first call's row as it was", async () => {
    const row = { id: 1, passwordHash: "SECRET" };
    const resolvers = { User: { hasPassword: ({ passwordHash }) => Boolean(passwordHash) } };
    const { call } = serving({ user: row }, { resolvers });
    const field = 'payload(clientMutationId: "a") { user { hasPassword } }';
    expect(await call(field)).toEqual({ user: { hasPassword: true } });
    expect(await call(field)).toMatch(/replay.*passwordHash.*not stored/);
    expect(row).toEqual({ id: 1, passwordHash: "SECRET" });
  });

  test("does not stop a replay from copying its row, or from overwriting it", async () => {
    const wifi = (row) => ({
      name: JSON.stringify({ ...row }),
      password: Object.assign(row, { password: "" }).password,
    });
    const { call } = serving({ id: 1, password: "SECRET" }, { resolvers: { User: { wifi } } });
    await call("user { id }");
    expect(await call("user { wifi { name password } }")).toEqual({
      wifi: { name: '{"id":1}', password: "" },
    });
  });

  test("replays if it is null, which gives nothing away", async () => {
    const resolvers = { User: { hasPassword: ({ passwordHash }) => Boolean(passwordHash) } };
    const { replayed } = serving({ id: 1, passwordHash: null }, { resolvers });
    expect(await replayed("user { hasPassword }")).toEqual({ hasPassword: false });
  });

  test("is kept inside a scalar", async () => {
    const settings = { smtp: [{ password: "kept" }] };
    expect(await serving(settings).replayed("raw")).toEqual(settings);
    expect(await serving({ id: 1, settings }).replayed("user { settings }")).toEqual({ settings });
  });

  test("is kept in what a codec or a class's encode makes", async () => {
    const resolvers = { User: { hasPassword: ({ passwordHash }) => passwordHash === "SECRET" } };
    const coding = { encode: (row) => ({ row: { ...row } }), decode: ({ row }) => row };
    for (const options of [{ codec: coding }, { classes: { Account: { type: Account, ...coding } } }]) {
      const { replayed } = serving(new Account(), { resolvers, ...options });
      expect(await replayed("user { hasPassword }")).toEqual({ hasPassword: true });
    }
  });
});

describe("with a secret, a result", () => {
  const secret = "a secret";
  const row = { email: "ann@example.com", note: "😀 \ud800" };

  test("is stored in the documented envelope, under a new nonce each time", async () => {
    const [one, other] = [serving(row, { secret }), serving(row, { secret })];
    expect([await one.replayed("raw"), await other.replayed("raw")]).toEqual([row, row]);
    expect(one.texts).toEqual([expect.stringMatching(/^c\{"encrypted":"[\w-]+"\}$/)]);
    expect(one.texts).not.toEqual(other.texts);

    const envelope = JSON.parse(one.texts[0].slice(1));
    const bytes = Buffer.from(envelope.encrypted, "base64url");
    const key = Buffer.from(hkdfSync("sha256", secret, "", "graphql-dedupe v1 result", 32));
    const decipher = createDecipheriv("aes-256-gcm", key, bytes.subarray(0, 12)).setAuthTag(
      bytes.subarray(-16),
    );
    const text = Buffer.concat([decipher.update(bytes.subarray(12, -16)), decipher.final()]).toString();
    expect(unflatten(JSON.parse(text))).toEqual(row);
    // Releases 0.2 and 0.3 try this on an envelope, and answer DUPLICATE if it throws.
    expect(() => unflatten(envelope.value)).toThrow();
  });

  test("is encrypted after the codec too", async () => {
    const codec = { encode: ({ email }) => email, decode: (email) => ({ ...row, email }) };
    const { replayed, texts } = serving(row, { secret, codec });
    expect(await replayed("raw")).toEqual(row);
    expect(texts[0]).not.toContain("ann@");
  });

  test("that was altered gives DUPLICATE, and a warning", async () => {
    const alter = (text) => text.slice(0, 40) + (text[40] === "A" ? "B" : "A") + text.slice(41);
    const { call, events } = serving(row, { secret, alter });
    await call("raw");
    expect(await call("raw")).toBe("DUPLICATE");
    expect(events("warning")).toMatchObject([{ code: "RESULT_NOT_REPLAYED" }]);
  });
});
