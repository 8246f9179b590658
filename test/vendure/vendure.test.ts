// The Vendure recipe of docs/guides/existing-apps.md, on a real Vendure. Run it with `npm run test:vendure`.
import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { folderWith, ROOT } from "../cli/run.js";
import { codeOf, SECTIONS } from "../docs/markdown.js";
import { graphql } from "../support/client.js";
import { newDatabase } from "../support/database.js";
import { LOOPBACK, reservePort } from "../support/ports.js";
import { query } from "../support/postgres.js";
import { type Child, startProcess } from "../support/processes.js";

/** A project with a copy of the build, which so finds Vendure's own NestJS and graphql before any other. */
function shopProject(): string {
  const [plugin] = SECTIONS.filter(({ id }) => id === "docs/guides/existing-apps.md#vendure").flatMap(
    (section) => codeOf(section, "js"),
  );
  const outer = folderWith({
    "inner/shop/package.json": '{ "type": "module" }',
    "inner/shop/vendure-plugin.js": plugin,
    "inner/shop/app.js": readFileSync(join(ROOT, "test/vendure/app.js")),
    "inner/shop/shop.js": readFileSync(join(ROOT, "test/vendure/shop.js")),
  });
  symlinkSync(join(ROOT, "node_modules"), join(outer, "node_modules"));
  symlinkSync(join(ROOT, "test/vendure/node_modules"), join(outer, "inner/node_modules"));
  for (const path of ["package.json", "dist/dedupe"])
    cpSync(join(ROOT, path), join(outer, "inner/shop/node_modules/@graphql-dedupe/core", path), {
      recursive: true,
    });
  return join(outer, "inner/shop");
}

let shop: Child;
let url: string;
let databaseUrl: string;

beforeAll(async () => {
  const port = await reservePort();
  databaseUrl = await newDatabase("postgres");
  url = `http://${LOOPBACK}:${port}/shop-api`;
  const env = { PORT: `${port}`, DATABASE_URL: databaseUrl, VENDURE_DISABLE_TELEMETRY: "true" };
  shop = startProcess(process.execPath, ["shop.js"], { cwd: shopProject(), env });
  await shop.ready(() => shop.output().includes("The shop is open."));
});

/** Signs a new customer in. Returns a function that gives a mutation's value, or its error's code. */
async function customer(name: string, session: "bearer" | "cookie" = "bearer") {
  const email = `${name}@example.com`;
  const { headers: given } = await graphql(
    url,
    `mutation {
      registerCustomerAccount(input: { emailAddress: "${email}", password: "long enough 1" }) { __typename }
      login(username: "${email}", password: "long enough 1") { __typename }
    }`,
  );
  const signedIn =
    session === "bearer"
      ? { authorization: `Bearer ${given["vendure-auth-token"]}` }
      : { cookie: given["set-cookie"].map((cookie) => cookie.split(";")[0]).join("; ") };
  return async (field: string, headers = {}) => {
    const { data, errors } = await graphql(
      url,
      `mutation { it: ${field} }`,
      {},
      { headers: { ...signedIn, ...headers } },
    );
    return errors ? (errors[0].extensions?.code ?? errors[0].message) : data?.it;
  };
}

async function fillCart(send): Promise<void> {
  await send("addItemToOrder(productVariantId: 1, quantity: 1) { __typename }");
  await send('setOrderShippingAddress(input: { streetLine1: "Quay 1", countryCode: "NO" }) { __typename }');
  await send("setOrderShippingMethod(shippingMethodId: [1]) { __typename }");
  expect(await send('transitionOrderToState(state: "ArrangingPayment") { __typename }')).toEqual({
    __typename: "Order",
  });
}

const pay = (metadata = "{}") => `addPaymentToOrder(input: { method: "card", metadata: ${metadata} }) {
  __typename ... on Order { code state totalWithTax lines { quantity } payments { state } } }`;

const settledFor = async ({ code }) =>
  query(
    databaseUrl,
    `SELECT FROM payment p JOIN "order" o ON o.id = p."orderId" WHERE o.code = '${code}' AND p.state = 'Settled'`,
  );

test.each(["bearer", "cookie"] as const)(
  "20 equal createCustomerAddress calls write one row, and all get it (%s)",
  async (session) => {
    const send = await customer(session, session);
    const create = `createCustomerAddress(input: { streetLine1: "${session}", countryCode: "NO" }) { id country { name } }`;
    const answers = await Promise.all(Array.from({ length: 20 }, () => send(create)));
    const rows = await query(databaseUrl, `SELECT id FROM address WHERE "streetLine1" = '${session}'`);
    expect(rows).toHaveLength(1);
    expect(answers).toEqual(Array(20).fill({ id: `${rows[0].id}`, country: { name: "Norway" } }));
  },
);

test("two carts that are paid with equal arguments, one after the other, are both charged", async () => {
  const send = await customer("two-carts");
  await fillCart(send);
  const first = await send(pay());
  await fillCart(send);
  const second = await send(pay());
  expect(second.code).not.toBe(first.code);
  expect([await settledFor(first), await settledFor(second)]).toEqual([[{}], [{}]]);
});

test("a declined card frees its key, and the retry of a payment gets the order without paying the next cart", async () => {
  const send = await customer("retry");
  const key = { "idempotency-key": "checkout-1" };
  await fillCart(send);
  expect(await send(pay("{ declined: true }"), key)).toEqual({ __typename: "PaymentDeclinedError" });
  const paid = await send(pay(), key);
  expect(paid).toMatchObject({ state: "PaymentSettled", lines: [{ quantity: 1 }] });
  await fillCart(send);
  expect(await send(pay(), key)).toEqual(paid);
  expect(await settledFor(paid)).toHaveLength(1);

  expect(await send(pay("{ other: true }"), key)).toBe("IDEMPOTENCY_KEY_MISMATCH");
  expect(shop.output()).not.toMatch(/error|DedupeWarning/i);
});
