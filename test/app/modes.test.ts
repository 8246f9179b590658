import { expect, test } from "vitest";
import { parseSettings } from "../../src/app/settings.js";
import { missing } from "../support/programs.js";
import { startRedis } from "../support/redis.js";
import { until } from "../support/until.js";
import {
  CREATE_ORDER,
  CREATE_USER,
  codeOf,
  editedSchema,
  onEachDialect,
  orderOf,
  readiness,
  startApp,
} from "./harness.js";

const observedIn = async ({ get }) =>
  (await (await get("/metrics")).text()).match(/^dedupe_observed_total.* [^0]$/gm) ?? [];

onEachDialect((newDatabase) => {
  /** Sends a user and an order twice each. */
  async function sendDuplicates(DEDUPE_MODE) {
    const server = await startApp({ ...(await newDatabase()), DEDUPE_MODE });
    const ids = [];
    const codes = [];
    for (const _ of [1, 2]) {
      codes.push(codeOf(await server.graphql(CREATE_USER, { name: "Private Name" })));
      ids.push(
        (await server.graphql(CREATE_ORDER, orderOf(), { "idempotency-key": '"k1"' })).data.createOrder.id,
      );
    }
    // The unique index refuses the second user in every mode.
    expect(codes).toEqual([undefined, "DUPLICATE"]);
    expect(JSON.stringify(server.logs)).not.toMatch(/private/i);
    return {
      ids,
      warned: server.logs.some(({ mode }) => mode === DEDUPE_MODE),
      logged: server.logs.filter(({ msg }) => msg === "observed"),
      counted: await observedIn(server),
    };
  }

  test("under observe, a duplicate order is made, logged and counted", async () => {
    expect(await sendDuplicates("observe")).toMatchObject({
      ids: ["1", "2"],
      warned: true,
      logged: [
        { field: "Mutation.createUser", would: "reject", code: "DUPLICATE", key: ["name", "age"] },
        { field: "Mutation.createOrder", would: "replay" },
      ],
      counted: [
        'dedupe_observed_total{field="Mutation.createUser",would="reject",code="DUPLICATE"} 1',
        'dedupe_observed_total{field="Mutation.createOrder",would="replay"} 1',
      ],
    });
  });

  test.each([
    ["enforce", ["1", "1"], false],
    ["off", ["1", "2"], true],
  ])("under %s, nothing is observed, and the orders are %j", async (mode, ids, warned) => {
    expect(await sendDuplicates(mode)).toEqual({ ids, warned, logged: [], counted: [] });
  });
});

test.skipIf(missing("redis")).each(["observe", "off"])(
  "under %s, the server stays ready without Redis, even for a field that would refuse",
  async (DEDUPE_MODE) => {
    const redis = await startRedis();
    const server = await startApp({ ...redis.env, ...editedSchema(/PROCEED/g, "REJECT"), DEDUPE_MODE });
    await redis.kill();
    await until(async () => (await readiness(server)).store === "down");
    expect(await readiness(server)).toMatchObject({ http: 200, status: "degraded" });
    expect((await server.graphql(CREATE_USER)).errors).toBeUndefined();
  },
);

test("a misspelt mode stops the start", () => {
  expect(() => parseSettings({ DEDUPE_MODE: "observed" })).toThrow(
    "DEDUPE_MODE must be one of enforce, observe, off",
  );
});

test("a field with idempotency: REQUIRED takes its key from the header, and refuses a call with none", async () => {
  const { graphql } = await startApp(
    editedSchema('idempotencyKey: "idempotencyKey"', "idempotency: REQUIRED"),
  );
  await graphql(CREATE_USER);
  expect(codeOf(await graphql(CREATE_ORDER, orderOf()))).toBe("IDEMPOTENCY_KEY_REQUIRED");
  const ids = [];
  for (const key of ["a", '"a"', "b"])
    ids.push((await graphql(CREATE_ORDER, orderOf(), { "idempotency-key": key })).data.createOrder.id);
  expect(ids).toEqual(["1", "1", "2"]);
});
