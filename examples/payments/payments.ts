// The recipe: a mutation, a webhook and a scheduled job, any of which can finish a payment.
// Copy this file and intents.ts.
import type { GraphQLResolveInfo } from "graphql";
import { claimOf, type Dedupe } from "graphql-dedupe";
import type { pgLedger } from "graphql-dedupe/sql";
import type pg from "pg";
import type Stripe from "stripe";
import { type Intent, type Intents, isRefunded } from "./intents.js";
import { InvoiceClosed, type Invoices } from "./invoices.js";

export const PAYMENTS_SDL = `
  type Payment { id: ID, status: String!, clientSecret: String }
  type Mutation {
    pay(invoiceId: ID!, card: String!, key: String!): Payment
      @dedupe(keys: ["invoiceId"], permanent: true, idempotencyKey: "key", ignore: ["card"])
  }
`;

export interface Payment {
  id?: number;
  /** The intent's status, or "refunded". */
  status: string;
  /** Lets the browser ask the cardholder for approval. */
  clientSecret?: string | null;
}

export interface Services {
  dedupe: Dedupe;
  ledger: ReturnType<typeof pgLedger<pg.PoolClient>>;
  intents: Intents;
  invoices: Invoices;
  /** Tells an operator. */
  alert(message: string, cause?: unknown): void;
}

type Info = GraphQLResolveInfo;

export class Payments {
  constructor(private readonly services: Services) {}

  /** The resolver. */
  async pay({ invoiceId, card }: { invoiceId: string; card: string }, info: Info): Promise<Payment> {
    const { intents, invoices } = this.services;
    const cents = await invoices.amountDue(invoiceId);
    // Creating an intent moves no money, and an intent can succeed only once, with whichever card.
    const id: string | null = await claimOf(info).step("intent", ({ key, attemptId }) =>
      intents.create(cents, { invoiceId, attemptId }, key),
    );
    // Null is what `finish` stores when it gives the attempt up.
    return this.settle(info, id === null ? null : await intents.confirm(id, card));
  }

  /** Takes an event whose signature has been checked. If this throws, answer 500, and Stripe sends it again. */
  async onWebhook(event: Stripe.Event): Promise<void> {
    const { intents, invoices, alert } = this.services;
    if (event.type !== "payment_intent.succeeded") return;
    const { id, metadata } = event.data.object;
    if (!metadata.attemptId || (await this.finish(metadata.attemptId))) return;
    // The attempt had ended, so the charge must have a row or a refund.
    if (await invoices.hasPayment(id)) return;
    if (!isRefunded(await intents.retrieve(id))) alert(`${id} was charged, and has no payment.`);
  }

  /** The scheduled job. It ends the attempts whose customers never came back. */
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
    if (isRefunded(intent)) return this.refund(info, intent.id);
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

  private async refund(info: Info, id: string): Promise<Payment> {
    await claimOf(info).undo(({ key }) => this.services.intents.refund(id, key));
    return { status: "refunded" };
  }
}
