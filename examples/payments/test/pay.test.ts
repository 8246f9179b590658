// `npm test`: the whole app over HTTP, on a throw-away database and the local provider.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { DedupeService } from "@graphql-dedupe/core/nestjs";
import { assertWritesOnce } from "@graphql-dedupe/core/testing";
import { CUSTOMER, sendPayment } from "../demo/client.js";
import { migrate, throwAwayDatabase } from "../demo/database.js";
import { CARDS } from "../demo/provider/account.js";
import { localAccount, startProvider } from "../demo/provider/server.js";
import { createApp } from "../src/app.js";
import { Database } from "../src/database.js";

const database = await throwAwayDatabase();
await migrate(database.url);
const provider = await startProvider();
const app = await createApp({ databaseUrl: database.url, ...localAccount(provider.port) });
await app.listen(0, "127.0.0.1");
const url = await app.getUrl();
const { prisma } = app.get(Database);

after(async () => {
  await app.close();
  provider.stop();
  await database.remove();
});

/** Equal ids make equal requests. */
async function pay(invoiceId: string, customer = CUSTOMER) {
  const data = { id: invoiceId, customer: CUSTOMER, cents: 2500 };
  await prisma.invoice.createMany({ data, skipDuplicates: true });
  return sendPayment(`${url}/graphql`, { invoiceId, card: CARDS.good, key: `form ${invoiceId}` }, customer);
}

test("an invoice gets one payment, one receipt and one charge", async () => {
  await assertWritesOnce({
    dedupe: app.get(DedupeService),
    send: (n) => pay(`invoice ${n}`),
    count: async () => ({ payments: await prisma.payment.count(), receipts: await prisma.receipt.count() }),
  });

  // Charges are not in `count`, since a rollback cannot take one back. The retry must record that same charge.
  const charged = provider.account.movements.map(({ intent }) => intent.id);
  const recorded = (await prisma.payment.findMany()).map(({ intentId }) => intentId);
  assert.deepEqual(charged.sort(), recorded.sort());
});

test("nobody pays another customer's invoice", async () => {
  assert.equal((await pay("private", "bob")).errors?.[0].extensions.code, "FORBIDDEN");
});

test("a webhook with no signature is refused", async () => {
  const headers = { "content-type": "application/json" };
  assert.equal((await fetch(`${url}/webhook`, { method: "POST", headers, body: "{}" })).status, 400);
});
