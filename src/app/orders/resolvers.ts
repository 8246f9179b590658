import type { Context } from "../context.js";
import type { OrderRepository, OrderSummary, UserRow } from "../db/repository.js";
import { chargedText, pagesFor, readList, readText } from "../graphql/answer-size.js";
import type { Loaders } from "../graphql/loaders.js";
import type { InputChecks } from "../graphql/mutations.js";
import { type PageSource, paginate } from "../graphql/pagination.js";
import type { Resolvers } from "../graphql/resolvers.generated.js";
import { parseId } from "../graphql/values.js";
import { checkOrderInput, totalCentsOf } from "./input.js";

export const ORDER_INPUT_CHECKS: InputChecks = { createOrder: checkOrderInput };

export function orderResolvers(
  orders: OrderRepository,
  loaders: Loaders,
  { guarded }: { guarded: boolean },
): Resolvers {
  const ofEveryone: PageSource<OrderSummary> = {
    table: "orders",
    list: (range) => orders.list(range),
    count: () => loaders.total("orders"),
  };
  const ofUser = (userId: number): PageSource<OrderSummary> => ({
    table: "orders",
    list: (range) => loaders.ordersOfUser({ userId, ...range }),
    count: () => loaders.orderCountOfUser(userId),
  });

  function loadNote({ id, noteBytes }: OrderSummary, context: Context): Promise<string> | null {
    if (noteBytes === null) return null;
    return readText(noteBytes, context, async () => (await loaders.order(id))?.note ?? "");
  }

  return {
    Mutation: {
      createOrder(_root, { input: { userId, items, note } }, _context, info) {
        const order = {
          userId: parseId(userId),
          itemCount: items.length,
          totalCents: totalCentsOf(items),
          note: note ?? null,
          createdAt: new Date(),
        };
        return orders.insert(order, items, guarded ? info : undefined);
      },
    },
    Query: {
      order: async (_root, { id }, { reads }) => (await reads.run(() => loaders.order(parseId(id)))) ?? null,
      orders: (_root, { userId, ...page }, context, info) =>
        paginate(page, pagesFor(userId == null ? ofEveryone : ofUser(parseId(userId)), context, info)),
    },
    User: { orders: ({ id }, page, context, info) => paginate(page, pagesFor(ofUser(id), context, info)) },
    Order: {
      // The foreign key says that the user exists.
      user: ({ userId }, _args, { reads }) => reads.run(() => loaders.user(userId)) as Promise<UserRow>,
      items: ({ id, itemCount }, _args, context, info) =>
        readList(itemCount, context, info, () => loaders.items(id)),
      note: (order, _args, context) =>
        "note" in order ? order.note && chargedText(order.note, context) : loadNote(order, context),
      createdAt: ({ createdAt }) => createdAt.toISOString(),
    },
    OrderItem: { sku: ({ sku }, _args, context) => chargedText(sku, context) },
  };
}
