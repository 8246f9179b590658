// A Vendure server with the manual's plugin, and just enough data to check out.
import * as vendure from "@vendure/core";
import { DedupePlugin } from "./vendure-plugin.js";

const payments = new vendure.PaymentMethodHandler({
  code: "card",
  description: [],
  args: {},
  createPayment: (_ctx, _order, amount, _args, { declined }) => ({
    amount,
    state: declined ? "Declined" : "Settled",
  }),
  settlePayment: () => ({ success: true }),
});

const app = await vendure.bootstrap({
  apiOptions: { hostname: "127.0.0.1", port: Number(process.env.PORT) },
  authOptions: { tokenMethod: ["bearer", "cookie"], requireVerification: false },
  dbConnectionOptions: { type: "postgres", url: process.env.DATABASE_URL, synchronize: true },
  paymentOptions: { paymentMethodHandlers: [payments] },
  logger: new vendure.DefaultLogger({ level: vendure.LogLevel.Error }),
  plugins: [DedupePlugin],
});

await app.get(vendure.Populator).populateInitialData({
  defaultLanguage: "en",
  defaultZone: "Europe",
  countries: [{ name: "Norway", code: "NO", zone: "Europe" }],
  taxRates: [{ name: "Standard", percentage: 25 }],
  shippingMethods: [{ name: "Post", price: 500 }],
  paymentMethods: [{ name: "Card", handler: { code: "card", arguments: [] } }],
  collections: [],
});
const ctx = await app.get(vendure.RequestContextService).create({ apiType: "admin" });
const translations = [{ languageCode: "en", name: "Tea", slug: "tea", description: "" }];
const product = await app.get(vendure.ProductService).create(ctx, { translations });
await app
  .get(vendure.ProductVariantService)
  .create(ctx, [{ productId: product.id, sku: "tea", price: 1000, trackInventory: "FALSE", translations }]);
console.log("The shop is open.");
