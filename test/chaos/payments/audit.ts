// Compares what the customers were told with the provider's charges and the database's rows.
import type { Books, Entry } from "../../system/payments/books.js";
import type { Visit } from "./customer.js";

/** `listedKeys` are the step keys of the unfinished attempts. */
type Rule = (entry: Entry, visit: Visit, listedKeys: ReadonlySet<string>) => boolean;

const RULES = {
  "charged twice": ({ charges }) => charges.length > 1,
  "charged, with no row or attempt": ({ charges, payments }, _, listedKeys) =>
    charges.some(({ id, key }) => !listedKeys.has(key) && !payments.some(({ chargeId }) => chargeId === id)),
  "recorded twice": ({ payments }) => payments.length > 1,
  "recorded, with no charge": ({ charges, payments }) =>
    payments.some(({ chargeId }) => !charges.some(({ id }) => id === chargeId)),
  "receipts unequal to rows": ({ payments, receipts }) => receipts !== payments.length,
  "answered wrongly": ({ payments }, { answers }) =>
    answers.some(({ id, code }) => (id ? id !== payments[0]?.id : code === "DUPLICATE" && !payments[0])),
  "never answered": (_, { answers, left }) =>
    !left && answers.some(({ id, code }) => !id && code !== "DUPLICATE"),
} satisfies Record<string, Rule>;

/** For each rule, a line for each invoice that breaks it. */
export function audit(
  visits: Visit[],
  books: Books,
  listedKeys: ReadonlySet<string>,
): Record<string, string[]> {
  return Object.fromEntries(
    Object.entries(RULES).map(([name, breaks]) => [
      name,
      visits
        .filter((visit) => breaks(books(visit.invoiceId), visit, listedKeys))
        .map(({ invoiceId, answers }) => JSON.stringify({ invoiceId, answers, ...books(invoiceId) })),
    ]),
  );
}
