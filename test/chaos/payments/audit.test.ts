import { expect, test } from "vitest";
import { audit } from "./audit.js";

const charge = (intentId: string, cards = [`card 0, form ${intentId}`]) => ({
  kind: "charge",
  cents: 2500,
  intentId,
  cards,
});
const refund = (intentId: string, cents = 2500) => ({ kind: "refund", cents, intentId });
const ROW = { id: "1", intentId: "a" };
const UNRECORDED = { payments: [], receipts: 0, insists: false, answers: [] };

function broken({
  insists = true,
  answers = [{ id: "1" }],
  centsDue = 2500,
  misled = false,
  ...changes
}): string[] {
  const entry = { movements: [charge("a")], payments: [ROW], receipts: 1, ...changes };
  const found = audit(
    [{ invoiceId: "7", habit: "patient", insists, answers, centsDue, misled, setbacks: [] }],
    () => entry,
  );
  return Object.keys(found).filter((name) => found[name].length > 0);
}

test.for([
  ["paid", {}],
  ["paid with a key's second card", { movements: [charge("a", ["card 0, form a", "card 1, form a"])] }],
  ["paid from credit", { movements: [], payments: [{ id: "1", intentId: null }] }],
  ["refunded", { ...UNRECORDED, movements: [charge("a"), refund("a")] }],
  ["refunded, and then paid", { movements: [charge("b"), refund("b"), charge("a")] }],
] as const)("the audit passes an invoice that was %s", ([, changes]) => {
  expect(broken(changes)).toEqual([]);
});

test.for([
  ["charged twice", { movements: [charge("a"), charge("b"), refund("b")] }],
  ["charged twice under one key", { movements: [charge("b", ["card 1, form a"]), refund("b"), charge("a")] }],
  ["charged an amount not due", { centsDue: 1000 }],
  ["told of a refund not made", { misled: true }],
  ["charged, with no row or refund", { ...UNRECORDED, movements: [charge("a"), refund("a", 500)] }],
  ["recorded on a refunded charge", { movements: [charge("a"), refund("a")] }],
  ["charged, with no row or refund", UNRECORDED],
  ["charged, with no row or refund", { payments: [{ id: "1", intentId: null }] }],
  ["recorded twice", { payments: [ROW, { ...ROW, id: "2" }], receipts: 2 }],
  ["recorded, with no charge", { movements: [] }],
  ["receipts unequal to rows", { receipts: 0 }],
  ["answered wrongly", { answers: [{ id: "2" }] }],
  ["answered wrongly", { ...UNRECORDED, movements: [], answers: [{ code: "DUPLICATE" }] }],
  ["never answered", { answers: [{ code: "ATTEMPT_UNFINISHED" }] }],
] as const)("the audit finds an invoice %s", ([name, changes]) => {
  expect(broken(changes)).toEqual([name]);
});
