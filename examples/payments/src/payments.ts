// The recipe: a mutation, a webhook and a scheduled job, any of which can finish a payment.
// Copy this file and intents.ts.

import { claimOf, type Dedupe } from "@graphql-dedupe/core";
import type { AsyncLedger } from "@graphql-dedupe/core/sql";
import { GraphQLError, type GraphQLResolveInfo } from "graphql";
import type Stripe from "stripe";
import { centsRefunded, type Intent, type Intents, RefundUnfinished } from "./intents.js";

export interface Payment {
  id?: number;
  /** The intent's status, or else "refunded", "refunding" or "refund_failed". */
  status: string;
  /** Lets the browser ask the cardholder for approval. */
  clientSecret?: string | null;
}

export class InvoiceClosed extends GraphQLError {
  constructor() {
    super("This invoice cannot be paid.", { extensions: { code: "INVOICE_CLOSED" } });
  }
}

/** What the recipe needs of your own tables. `Tx` is your ORM's transaction. */
export interface InvoiceBook<Tx> {
  /** In cents, even if the invoice has been paid. Undefined if it is unknown or withdrawn. */
  amountDue(invoiceId: string): Promise<number | undefined>;
  /** Throws InvoiceClosed if the invoice was withdrawn, or its amount changed, while the customer paid. */
  savePayment(tx: Tx, intent: Intent): Promise<Payment>;
  hasPayment(intentId: string): Promise<boolean>;
}

export interface Services<Tx> {
  dedupe: Dedupe;
  ledger: AsyncLedger<Tx>;
  intents: Intents;
  invoices: InvoiceBook<Tx>;
  /** Tells an operator. */
  alert(message: string, cause?: unknown): void;
}

type Info = GraphQLResolveInfo;

/** The id of the intent, for the three events that the webhook must be sent. */
function intentIdOf(event: Stripe.Event): string | null {
  if (event.type === "payment_intent.succeeded") return event.data.object.id;
  if (event.type === "refund.updated" || event.type === "refund.failed")
    return event.data.object.payment_intent as string | null;
  return null;
}

export class Payments<Tx = unknown> {
  constructor(private readonly services: Services<Tx>) {}

  /** The resolver. */
  async pay({ invoiceId, card }: { invoiceId: string; card: string }, info: Info): Promise<Payment> {
    const { intents, invoices } = this.services;
    const cents = await invoices.amountDue(invoiceId);
    if (cents === undefined) throw new InvoiceClosed();
    // Creating an intent moves no money, and an intent can succeed only once, with whichever card.
    const id: string | null = await claimOf(info).step("intent", ({ key, attemptId }) =>
      intents.create(cents, { invoiceId, attemptId }, key),
    );
    // Null is what `finish` stores when it gives the attempt up.
    if (id === null) return this.settle(info, null);
    // The intent may be an earlier try's, and the total may have changed since.
    const { amount } = await intents.retrieve(id);
    const isDue = amount === (await invoices.amountDue(invoiceId));
    const intent = await (isDue ? intents.confirm(id, card) : intents.cancel(id));
    return this.settle(info, intent).catch((error) => {
      if (!(error instanceof RefundUnfinished)) throw error;
      // No retry of the customer's can help, so say where the refund stands.
      claimOf(info).leaveOpen();
      return { status: error.status };
    });
  }

  /** Takes an event whose signature has been checked. If this throws, answer 500, and Stripe sends it again. */
  async onWebhook(event: Stripe.Event): Promise<void> {
    const { intents, invoices, alert } = this.services;
    const id = intentIdOf(event);
    if (!id) return;
    const { attemptId } = (await intents.retrieve(id)).metadata;
    if (!attemptId || (await this.finish(attemptId))) return;
    // The attempt had ended, so the charge must have a row or a whole refund. A refund can fail days later.
    if (await invoices.hasPayment(id)) return;
    const intent = await intents.retrieve(id);
    if (centsRefunded(intent) < intent.amount) alert(`${id} was charged, and has no payment.`);
  }

  /** The scheduled job. It ends the attempts whose customers never came back, and reports unfinished refunds. */
  async finishOld(olderThanMs = 30 * 60_000): Promise<void> {
    const { dedupe, alert } = this.services;
    let page = await dedupe.unfinished({ olderThanMs });
    while (page.length > 0) {
      for (const { id } of page.filter(({ field }) => field === "Mutation.pay")) {
        await this.finish(id, "cancel").catch((error) => alert(`The attempt ${id} is still open.`, error));
      }
      page = await dedupe.unfinished({ olderThanMs, after: page.at(-1) });
    }
  }

  /** One more try, with no customer. An operator refunds with it too. False if the attempt has ended. */
  finish(attemptId: string, action: "retrieve" | "cancel" | "refund" = "retrieve"): Promise<boolean> {
    const { dedupe, intents } = this.services;
    return dedupe.resume(attemptId, async (info, { steps, undoing }) => {
      const other = steps.find(({ name }) => name !== "intent");
      if (other) throw new Error(`The step "${other.name}" is not known here, and may have charged.`);
      const id = steps[0]?.value as string | null | undefined;
      // An intent that was never stored was never confirmed. Null keeps a slow try from storing one now.
      if (id === undefined) await dedupe.resolveStep(attemptId, "intent", null);
      if (!id) await dedupe.abandon(attemptId);
      else if (undoing || action === "refund") await this.refund(info, id);
      else await this.settle(info, await intents[action](id));
    });
  }

  private async settle(info: Info, intent: Intent | null): Promise<Payment> {
    const { ledger, invoices } = this.services;
    // In any other status, the intent has been charged or still can be.
    if (!intent || intent.status === "canceled") {
      await claimOf(info).abandon();
      return { status: "canceled" };
    }
    // Someone has refunded it in Stripe's dashboard. Even after a part, it no longer pays the invoice.
    if (centsRefunded(intent) > 0) return this.refund(info, intent.id);
    if (intent.status === "succeeded") {
      return ledger
        .once(info, (tx) => invoices.savePayment(tx, intent))
        .catch((error) => {
          if (error instanceof InvoiceClosed) return this.refund(info, intent.id);
          throw error;
        });
    }
    claimOf(info).leaveOpen();
    return { status: intent.status, clientSecret: intent.client_secret };
  }

  /** Throws until the money is back. The attempt then stays open, so the webhook and the job come here again. */
  private async refund(info: Info, id: string): Promise<Payment> {
    await claimOf(info).undo(({ key }) => this.services.intents.refund(id, key));
    return { status: "refunded" };
  }
}
