import { GRAPHQL_MAX_INT } from "graphql";
import type { Item } from "../db/repository.js";
import { badInput } from "../errors.js";
import type { MutationCreateOrderArgs } from "../graphql/resolvers.generated.js";
import { checkLabel, checkRange, checkText } from "../graphql/values.js";

const MAX_ITEMS = 1000;

export function totalCentsOf(items: readonly Item[]): number {
  return items.reduce((total, { quantity, unitPriceCents }) => total + quantity * unitPriceCents, 0);
}

export function checkOrderInput({ input: { items, note }, idempotencyKey }: MutationCreateOrderArgs): void {
  if (items.length < 1 || items.length > MAX_ITEMS)
    throw badInput("input.items", `must have 1 to ${MAX_ITEMS} items`);
  for (const [index, { sku, quantity, unitPriceCents }] of items.entries()) {
    checkLabel(`input.items[${index}].sku`, sku);
    checkRange(`input.items[${index}].quantity`, quantity, 1, GRAPHQL_MAX_INT);
    checkRange(`input.items[${index}].unitPriceCents`, unitPriceCents, 0, GRAPHQL_MAX_INT);
  }
  if (totalCentsOf(items) > GRAPHQL_MAX_INT)
    throw badInput("input.items", `must total at most ${GRAPHQL_MAX_INT} cents`);
  if (note) checkText("input.note", note, 2000);
  if (idempotencyKey) checkText("idempotencyKey", idempotencyKey, 255);
}
