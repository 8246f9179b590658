// The shop's own tables, which stand for yours.
import { Injectable } from "@nestjs/common";
import { Database } from "./database.js";
import type { Prisma } from "./generated/client.js";
import type { Intent } from "./intents.js";
import { type InvoiceBook, InvoiceClosed, type Payment } from "./payments.js";

export type Tx = Prisma.TransactionClient;

@Injectable()
export class Invoices implements InvoiceBook<Tx> {
  constructor(private readonly database: Database) {}

  async belongsTo(id: string, customer: string): Promise<boolean> {
    return (await this.database.prisma.invoice.count({ where: { id, customer } })) > 0;
  }

  async amountDue(id: string): Promise<number | undefined> {
    return (await this.database.prisma.invoice.findUnique({ where: { id, withdrawn: false } }))?.cents;
  }

  /** Every write goes through `tx`, so all of them commit with the ledger's rows, or none does. */
  async savePayment(tx: Tx, { id: intentId, amount, metadata: { invoiceId } }: Intent): Promise<Payment> {
    // The lock keeps the invoice as it is until the commit.
    const payable = await tx.$queryRaw<unknown[]>`
      SELECT id FROM "Invoice" WHERE id = ${invoiceId} AND cents = ${amount} AND NOT withdrawn FOR SHARE`;
    if (payable.length === 0) throw new InvoiceClosed();
    const { id } = await tx.payment.create({ data: { invoiceId, intentId } });
    await tx.receipt.create({ data: { invoiceId } });
    return { id, status: "succeeded" };
  }

  async hasPayment(intentId: string): Promise<boolean> {
    return (await this.database.prisma.payment.count({ where: { intentId } })) > 0;
  }
}
