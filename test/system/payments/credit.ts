// Gives the example's resolver a second branch, which has no step, so that a retry can skip one.
import type { Shop } from "./shop.js";

/** In place of a card, this pays from the customer's credit. */
export const CREDIT = "credit";

export function acceptCredit({ payments, invoices, ledger }: Shop): void {
  const payByCard = payments.pay.bind(payments);
  payments.pay = async ({ invoiceId, card }, info) => {
    if (card !== CREDIT) return payByCard({ invoiceId, card }, info);
    const credit = { id: null, amount: await invoices.amountDue(invoiceId), metadata: { invoiceId } };
    return ledger.once(info, (tx) => invoices.savePayment(tx, credit));
  };
}
