// `npm start`: the shop on your own database and Stripe account.
import Stripe from "stripe";
import { createApp } from "./app.js";

function required(name: string): string {
  const value = process.env[name]?.trim();
  if (!value) throw new Error(`Set ${name}. To try the shop without it, run: npm run demo`);
  return value;
}

const app = await createApp({
  databaseUrl: required("DATABASE_URL"),
  stripe: new Stripe(required("STRIPE_SECRET_KEY")),
  webhookSecret: required("STRIPE_WEBHOOK_SECRET"),
});
// On this machine only, until `customerOf` is real authentication.
await app.enableShutdownHooks().listen(process.env.PORT ?? 4000, "127.0.0.1");
console.log(`The shop is at ${await app.getUrl()}/graphql`);
