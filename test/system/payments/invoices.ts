// The shop's own tables.
import { ledgerSql } from "graphql-dedupe/sql";
import type pg from "pg";
import PgBoss from "pg-boss";
import type { Intent } from "../../../examples/payments/src/intents.js";
import { InvoiceClosed } from "../../../examples/payments/src/payments.js";

type Connection = Pick<pg.Pool, "query">;

/** How pg-boss is told which connection to use. */
export const on = (connection: Connection): PgBoss.Db => ({
  executeSql: (text, values) => connection.query(text, values),
});

export async function createTables(pool: pg.Pool): Promise<void> {
  for (const statement of ledgerSql("postgres")) await pool.query(statement);
  // payments has no unique index, to show that the ledger alone allows one row.
  await pool.query(`
    CREATE TABLE invoices (id text PRIMARY KEY, cents int NOT NULL, withdrawn bool NOT NULL DEFAULT false);
    CREATE TABLE payments (id serial PRIMARY KEY, invoice_id text NOT NULL, intent_id text);
    CREATE INDEX ON payments (intent_id)`);
  const jobs = await new PgBoss({ db: on(pool), supervise: false, schedule: false }).start();
  await jobs.createQueue("receipt");
  await jobs.stop({ graceful: false });
}

export class Invoices {
  constructor(
    private readonly pool: pg.Pool,
    private readonly jobs: PgBoss,
  ) {}

  async add(ids: string[], cents = 2500): Promise<void> {
    await this.pool.query("INSERT INTO invoices (id, cents) SELECT unnest($1::text[]), $2", [ids, cents]);
  }

  async setWithdrawn(id: string, withdrawn: boolean): Promise<void> {
    await this.pool.query("UPDATE invoices SET withdrawn = $2 WHERE id = $1", [id, withdrawn]);
  }

  async setAmount(id: string, cents: number): Promise<void> {
    await this.pool.query("UPDATE invoices SET cents = $2 WHERE id = $1", [id, cents]);
  }

  async amountDue(id: string): Promise<number | undefined> {
    const { rows } = await this.pool.query("SELECT cents FROM invoices WHERE id = $1 AND NOT withdrawn", [
      id,
    ]);
    return rows[0]?.cents;
  }

  /** Throws InvoiceClosed if the invoice was withdrawn, or its amount changed, while the customer paid. */
  async savePayment(
    tx: Connection,
    { id, amount, metadata: { invoiceId } }: Pick<Intent, "id" | "amount" | "metadata">,
  ): Promise<{ id: number; status: "succeeded" }> {
    const { rows } = await tx.query(
      `INSERT INTO payments (invoice_id, intent_id)
        SELECT id, $2 FROM invoices WHERE id = $1 AND cents = $3 AND NOT withdrawn FOR SHARE RETURNING id`,
      [invoiceId, id, amount],
    );
    if (!rows[0]) throw new InvoiceClosed();
    // The job is a row in the same transaction, so there is a receipt exactly when there is a payment.
    await this.jobs.send("receipt", { invoiceId }, { db: on(tx) });
    return { id: rows[0].id, status: "succeeded" };
  }

  async hasPayment(intentId: string): Promise<boolean> {
    const { rows } = await this.pool.query("SELECT FROM payments WHERE intent_id = $1", [intentId]);
    return rows.length > 0;
  }
}
