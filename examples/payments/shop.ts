// One mutation that charges a card, writes the payment and enqueues its receipt. This is the file to copy.
import { makeExecutableSchema } from "@graphql-tools/schema";
import { GraphQLError, type GraphQLResolveInfo, type GraphQLSchema } from "graphql";
import { claimOf, createDedupe, type Dedupe, type DedupeOptions } from "graphql-dedupe";
import { ledgerSql, pgLedger } from "graphql-dedupe/sql";
import type pg from "pg";
import PgBoss from "pg-boss";
import type { Charge, ChargeRequest, Provider } from "./provider-client.js";

const SDL = `
  type Query { ok: Boolean }
  type Mutation {
    "Pays an invoice, and returns the payment's id. Send the same key with every retry."
    pay(invoiceId: ID!, card: String!, key: String!): ID
      @dedupe(keys: ["invoiceId"], permanent: true, idempotencyKey: "key")
  }
`;

export const PAY = `mutation ($invoiceId: ID!, $card: String!, $key: String!) {
  pay(invoiceId: $invoiceId, card: $card, key: $key)
}`;

export interface Context {
  customer: string;
}

export interface ShopOptions extends Pick<DedupeOptions<Context>, "store" | "leaseMs" | "onEvent"> {
  pool: pg.Pool;
  provider: Provider;
}

export interface Shop {
  schema: GraphQLSchema;
  dedupe: Dedupe;
  provider: Provider;
  jobs: PgBoss;
}

type Connection = Pick<pg.Pool, "query">;

/** How pg-boss is told which connection to use. */
const on = (connection: Connection): PgBoss.Db => ({
  executeSql: (text, values) => connection.query(text, values),
});

export async function createTables(pool: pg.Pool): Promise<void> {
  for (const statement of ledgerSql("postgres")) await pool.query(statement);
  // invoice_id has no unique index, to show that the ledger alone allows one row. Do add one to your own table.
  await pool.query("CREATE TABLE payments (id serial PRIMARY KEY, invoice_id text, charge_id text)");
  const jobs = await new PgBoss({ db: on(pool), supervise: false, schedule: false }).start();
  await jobs.createQueue("receipt");
  await jobs.stop({ graceful: false });
}

export function createShop({ pool, provider, ...options }: ShopOptions): Shop {
  const jobs = new PgBoss({ db: on(pool), schedule: false });
  const ledger = pgLedger(pool);
  const dedupe = createDedupe<Context>({ ...options, ledger, caller: (context) => context.customer });

  async function pay(
    _: unknown,
    { invoiceId, card }: ChargeRequest,
    _context: Context,
    info: GraphQLResolveInfo,
  ) {
    const claim = claimOf(info);
    const charge = await claim.step("charge", ({ key, signal }) =>
      provider.charge({ invoiceId, card }, { idempotencyKey: key, signal }),
    );
    if (charge.declined) {
      await claim.abandon();
      throw new GraphQLError("The card was declined.", { extensions: { code: "CARD_DECLINED" } });
    }
    return ledger.once(info, (tx) => savePaymentAndEnqueueReceipt(tx, charge));
  }

  /** The job is a row in the same transaction, so there is a receipt exactly when there is a payment. */
  async function savePaymentAndEnqueueReceipt(tx: Connection, { id, invoiceId }: Charge): Promise<number> {
    const insert = "INSERT INTO payments (invoice_id, charge_id) VALUES ($1, $2) RETURNING id";
    const { rows } = await tx.query(insert, [invoiceId, id]);
    await jobs.send("receipt", { invoiceId }, { db: on(tx) });
    return rows[0].id;
  }

  const schema = makeExecutableSchema({ typeDefs: [dedupe.typeDefs, SDL], resolvers: { Mutation: { pay } } });
  return { schema: dedupe.apply(schema), dedupe, provider, jobs };
}
