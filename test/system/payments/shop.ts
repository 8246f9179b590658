// The example's recipe on plain pg and graphql-js, which start quickly and let a test step in anywhere.
import type { IncomingMessage } from "node:http";
import { buffer } from "node:stream/consumers";
import { makeExecutableSchema } from "@graphql-tools/schema";
import type { GraphQLFieldResolver, GraphQLSchema } from "graphql";
import { createDedupe, type DedupeOptions } from "graphql-dedupe";
import { pgLedger } from "graphql-dedupe/sql";
import type pg from "pg";
import PgBoss from "pg-boss";
import type Stripe from "stripe";
import { Intents } from "../../../examples/payments/src/intents.js";
import { Payments, type Services } from "../../../examples/payments/src/payments.js";
import { Invoices, on } from "./invoices.js";

const PAYMENTS_SDL = `
  type Payment { id: ID, status: String!, clientSecret: String }
  type Mutation {
    pay(invoiceId: ID!, card: String!, key: String!): Payment
      @dedupe(keys: ["invoiceId"], permanent: true, idempotencyKey: "key", ignore: ["card"])
  }
`;

export const PAY = `mutation ($invoiceId: ID!, $card: String!, $key: String!) {
  pay(invoiceId: $invoiceId, card: $card, key: $key) { id status clientSecret }
}`;

export interface Context {
  customer: string;
}

export interface ShopOptions extends Pick<DedupeOptions<Context>, "store" | "leaseMs" | "onEvent"> {
  pool: pg.Pool;
  stripe: Stripe;
  webhookSecret: string;
  alert: Services<unknown>["alert"];
}

export interface Shop extends Services<pg.PoolClient> {
  invoices: Invoices;
  schema: GraphQLSchema;
  payments: Payments;
  jobs: PgBoss;
  /** Resolves with the HTTP status to answer. Stripe sends the event again until it gets a 200. */
  receiveWebhook(request: IncomingMessage): Promise<number>;
}

export function createShop({ pool, stripe, webhookSecret, alert, ...options }: ShopOptions): Shop {
  const jobs = new PgBoss({ db: on(pool), schedule: false });
  const ledger = pgLedger(pool);
  const dedupe = createDedupe<Context>({
    ...options,
    ledger,
    caller: (context) => context.customer,
    authorize: false,
  });
  const services = {
    dedupe,
    ledger,
    intents: new Intents(stripe),
    invoices: new Invoices(pool, jobs),
    alert,
  };
  const payments = new Payments(services);

  const pay: GraphQLFieldResolver<unknown, Context> = (_, args, _context, info) => payments.pay(args, info);
  const typeDefs = [dedupe.typeDefs, PAYMENTS_SDL, "type Query { ok: Boolean }"];
  const schema = dedupe.apply(makeExecutableSchema({ typeDefs, resolvers: { Mutation: { pay } } }));

  async function receiveWebhook(request: IncomingMessage): Promise<number> {
    let event: Stripe.Event;
    try {
      // The signature covers the exact bytes, so no JSON parser may come first.
      const signature = request.headers["stripe-signature"] ?? "";
      event = stripe.webhooks.constructEvent(await buffer(request), signature, webhookSecret);
    } catch {
      return 400;
    }
    return payments.onWebhook(event).then(
      () => 200,
      () => 500,
    );
  }

  return { ...services, schema, payments, jobs, receiveWebhook };
}
