import { expect, test } from "vitest";
import { audit } from "./audit.js";

const CHARGE = { id: "ch_1", key: "k1" };
const ROW = { id: "1", chargeId: "ch_1" };
const UNRECORDED = { payments: [], receipts: 0, left: true, answers: [] };

function broken({ listed = [], left = false, answers = [{ id: "1" }], ...changes }): string[] {
  const entry = { charges: [CHARGE], payments: [ROW], receipts: 1, ...changes };
  const found = audit([{ invoiceId: "7", left, answers, setbacks: [] }], () => entry, new Set(listed));
  return Object.keys(found).filter((name) => found[name].length > 0);
}

test("the audit passes a paid invoice, and a charge whose attempt is listed", () => {
  expect([...broken({}), ...broken({ ...UNRECORDED, listed: ["k1"] })]).toEqual([]);
});

test.for([
  ["charged twice", { charges: [CHARGE, { id: "ch_2", key: "k2" }], listed: ["k2"] }],
  ["charged, with no row or attempt", UNRECORDED],
  ["recorded twice", { payments: [ROW, { ...ROW, id: "2" }], receipts: 2 }],
  ["recorded, with no charge", { charges: [] }],
  ["receipts unequal to rows", { receipts: 0 }],
  ["answered wrongly", { answers: [{ id: "2" }] }],
  ["answered wrongly", { ...UNRECORDED, charges: [], answers: [{ code: "DUPLICATE" }] }],
  ["never answered", { answers: [{ code: "ATTEMPT_UNFINISHED" }] }],
] as const)("the audit finds an invoice %s", ([name, changes]) => {
  expect(broken(changes)).toEqual([name]);
});
