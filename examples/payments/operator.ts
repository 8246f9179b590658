// The operator's side: settles an attempt whose customer never came back.
import { randomUUID } from "node:crypto";
import { graphql } from "graphql";
import type { Dedupe } from "graphql-dedupe";
import { PAY, type Shop } from "./shop.js";

export type Attempt = Awaited<ReturnType<Dedupe["unfinished"]>>[number];

/** "too recent" means that a try may still be on its way to the provider. Settle it again later. */
export type Settlement = "paid" | "abandoned" | "too recent";

/** Asks the provider what became of the charge, and then finishes the payment or frees the invoice. */
export async function settle({ schema, dedupe, provider }: Shop, attempt: Attempt): Promise<Settlement> {
  const step = attempt.steps.find(({ name }) => name === "charge");
  const charge = step && (await provider.find(step.key));
  if (!charge || charge.declined) return (await dedupe.abandon(attempt.id)) ? "abandoned" : "too recent";

  if (!step.done) await dedupe.resolveStep(attempt.id, "charge", charge);
  // Only the resolver writes the payment, so send the customer's request again. It resumes after the charge.
  const { errors } = await graphql({
    schema,
    source: PAY,
    variableValues: { invoiceId: charge.invoiceId, card: charge.card, key: randomUUID() },
    contextValue: { customer: attempt.caller },
  });
  // DUPLICATE: the customer came back just now, and finished it.
  if (errors && errors[0]?.extensions.code !== "DUPLICATE") throw errors[0];
  return "paid";
}
