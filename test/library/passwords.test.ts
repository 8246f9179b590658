import { createHash, createHmac } from "node:crypto";
import { expect, test } from "vitest";
import { isNamedLikePassword } from "../../src/dedupe/identity/passwords.js";
import { claimOf, memoryStore } from "../../src/dedupe/index.js";
import { newLedger } from "../ledger/in-memory.js";
import { guarded } from "./harness.js";

test("a name is like a password if it ends in a word for one, in any casing style", () => {
  const like =
    `password newPassword OLD_PASSWORD newpassword password2 passwordConfirmation passwordHash password_digest
    passPhrase pwd pin newPIN PINCode card_cvc cvv2 securityCode`.split(/\s+/);
  const unlike = `pinId spin pinned shipping passwordResetToken passwordChangedAt code zipCode pass`.split(
    " ",
  );
  expect(like.filter((name) => !isNamedLikePassword(name))).toEqual([]);
  expect(unlike.filter(isNamedLikePassword)).toEqual([]);
});

const INPUTS = "input Card { cvc: String  next: Card }  input Form { email: String  cards: [Card] }";
const field = (args) =>
  `${INPUTS} type Mutation { add(password: String, input: Form, pin: ID, resetPassword: Boolean): Int @dedupe(${args}) }`;

test.each([
  ["ttlMs: 0", "password"],
  ['keys: ["password as secret"]', "password"],
  ['keys: ["cards"]', "cards"],
  ['keys: ["email"], onDuplicate: REPLAY', "password"],
  ['keys: ["email"], idempotencyKey: "pin"', "password"],
  ['ignore: ["password"]', "input.cards[].cvc"],
])("@dedupe(%s) would store a digest of %s, and needs a secret", (args, path) => {
  expect(() => guarded(field(args))).toThrow(`Mutation.add (${path}): a password would enter`);
  expect(() => guarded(field(args))).toThrow(/^(?!.*ignore).*passwordSecret: /s);
  for (const options of [{ secret: "s" }, { passwordSecret: "s" }])
    expect(guarded(field(args), options).events("warning")).toEqual([]);
});

test.each(['keys: ["email"]', 'keys: ["pin,resetPassword"]', 'ignore: ["password", "cards"]'])(
  "@dedupe(%s) compares no password",
  (args) => expect(guarded(field(args)).events("warning")).toEqual([]),
);

test("passwordSecret keys the password, and a wrong one is no repeat", async () => {
  const sdl = "type Mutation { logIn(name: String, password: String): Int @dedupe(onDuplicate: REPLAY) }";
  const { call, dedupe } = guarded(sdl, { passwordSecret: "s" });
  const logIn = (password) => call(`logIn(name: "ann", password: "${password}")`);
  expect([await logIn("right"), await logIn("wrong"), await logIn("right")]).toEqual([1, 2, 1]);
  const keyed = createHmac("sha256", "s").update('"right"').digest("base64url");
  const text = `v1 request Mutation.logIn "ann" name="ann" password=Keyed(${keyed})`;
  expect(
    await dedupe.inspect("Mutation.logIn", { name: "ann", password: "right" }, { caller: "ann" }),
  ).toMatchObject([{ state: "kept", digest: createHash("sha256").update(text).digest("base64url") }]);
});

test("only the keys that hold a password depend on passwordSecret", async () => {
  async function digests(passwordSecret) {
    const { dedupe } = guarded(field('keys: ["email", "password as p", "cards", "cards[].cvc"]'), {
      passwordSecret,
    });
    const args = { password: "a", input: { email: "b", cards: [{ cvc: "1", next: { cvc: "2" } }] } };
    return (await dedupe.inspect("Mutation.add", args)).map(({ digest }) => digest);
  }
  const [one, other] = [await digests("one"), await digests("other")];
  expect(one.map((digest, index) => digest === other[index])).toEqual([true, false, false, false]);

  const store = memoryStore();
  const sdl = "type Mutation { save(pin: ID, data: Json): Int @dedupe }";
  const save = 'save(pin: "7", data: { password: "a" })';
  await guarded(sdl, { store }).call(save);
  expect(await guarded(sdl, { store, passwordSecret: "s" }).call(save)).toBe("DUPLICATE");
});

test("under observe with no secret, the field runs unguarded and stores nothing", async () => {
  const { call, dedupe, events } = guarded(field('keys: ["password"]'), { mode: "observe" });
  expect([await call('add(password: "a")'), await call('add(password: "a")')]).toEqual([1, 2]);
  expect(await dedupe.inspect("Mutation.add", { password: "a" })).toMatchObject([{ state: "free" }]);
  expect(events("warning", "observed")).toMatchObject([{ code: "PASSWORD_IN_KEY" }]);
});

// better-sqlite3 is built for one Node only.
test.skipIf(process.env.TEST_ON_OTHER_NODE).each(["observe", "off"])(
  "under %s with no secret, no step or remember stores a password",
  async (mode) => {
    const ledger = newLedger();
    const { call, dedupe } = guarded(field('keys: ["password"], onDuplicate: REPLAY'), { mode, ledger });
    const charges = [];
    const step = (_args, info) => claimOf(info).step("charge", () => charges.push(1));
    const once = (_args, info) => ledger.once(info, () => 7);

    expect(await call('add(password: "a")', { resolve: step })).toContain("Set the passwordSecret option");
    expect(await call('add(password: "a")', { resolve: once })).toBe(7);
    await expect(dedupe.remember("Mutation.add", { password: "a" })).rejects.toThrow("passwordSecret");
    expect([charges, await dedupe.unfinished()]).toEqual([[], []]);
    expect(await dedupe.inspect("Mutation.add", { password: "a" })).toMatchObject([{ state: "free" }]);
  },
);
