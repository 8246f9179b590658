// Compares what the customers were told with the provider's charges and the database's rows, once the job has run.
import { type Books, type Entry, standingCharges } from "../../system/payments/books.js";
import { formOf, type Visit } from "./customer.js";

type Rule = (entry: Entry, visit: Visit) => boolean;

const has = ({ movements }: Entry, kind: string, id: string | null): boolean =>
  movements.some((movement) => movement.kind === kind && movement.intentId === id);

const RULES = {
  // At any moment, so that a later refund does not hide it.
  "charged twice": ({ movements }) =>
    movements.some((_, last) => standingCharges({ movements: movements.slice(0, last + 1) }).length > 1),
  // A refund does not hide this one either. A key counts for every intent that it tried to confirm.
  "charged twice under one key": ({ movements }) => {
    const charges = movements.filter(({ kind }) => kind === "charge");
    const forms = charges.flatMap(({ cards }) => [...new Set(cards.map(formOf))]);
    return new Set(forms).size < forms.length;
  },
  "charged an amount not due": ({ movements }, { centsDue }) =>
    centsDue !== undefined && movements.some(({ kind, cents }) => kind === "charge" && cents !== centsDue),
  "told of a refund not made": (_, { misled }) => misled,
  "recorded on a refunded charge": (entry) =>
    entry.payments.some(({ intentId }) => has(entry, "refund", intentId)),
  "charged, with no row or refund": (entry) =>
    standingCharges(entry).some((id) => !entry.payments.some(({ intentId }) => intentId === id)),
  "recorded twice": ({ payments }) => payments.length > 1,
  "recorded, with no charge": (entry) =>
    entry.payments.some(({ intentId }) => intentId !== null && !has(entry, "charge", intentId)),
  "receipts unequal to rows": ({ payments, receipts }) => receipts !== payments.length,
  "answered wrongly": ({ payments }, { answers }) =>
    answers.some(({ id, code }) => (id ? id !== payments[0]?.id : code === "DUPLICATE" && !payments[0])),
  "never answered": (_, { answers, insists }) =>
    insists && answers.some(({ id, code }) => !id && code !== "DUPLICATE"),
} satisfies Record<string, Rule>;

/** For each rule, a line for each invoice that breaks it. */
export function audit(visits: Visit[], books: Books): Record<string, string[]> {
  return Object.fromEntries(
    Object.entries(RULES).map(([name, breaks]) => [
      name,
      visits
        .filter((visit) => breaks(books(visit.invoiceId), visit))
        .map(({ invoiceId, habit, answers }) =>
          JSON.stringify({ invoiceId, habit, answers, ...books(invoiceId) }),
        ),
    ]),
  );
}
