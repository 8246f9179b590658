import type { Context } from "../context.js";
import type { OrderRepository, OrderSummary, UserRow } from "../db/repository.js";
import { chargedText, chargeForBytes, chargeForList } from "../graphql/answer-size.js";
import type { Loaders } from "../graphql/loaders.js";
import { type PageSource, paginate } from "../graphql/pagination.js";
import type { Resolvers } from "../graphql/resolvers.generated.js";
import { parseId } from "../graphql/values.js";
import { totalCentsOf } from "./input.js";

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

  /** Counts a note before it is read, so that an answer that is too large is never held in memory. */
  function loadNote({ id, noteBytes }: OrderSummary, context: Context): Promise<string> | null {
    if (noteBytes === null || !chargeForBytes(noteBytes, context)) return null;
    return loaders.order(id).then((order) => chargedText(order?.note ?? "", context, noteBytes));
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
      order: async (_root, { id }) => (await loaders.order(parseId(id))) ?? null,
      orders: (_root, { userId, ...page }) =>
        paginate(page, userId == null ? ofEveryone : ofUser(parseId(userId))),
    },
    User: { orders: ({ id }, page) => paginate(page, ofUser(id)) },
    Order: {
      // The foreign key says that the user exists.
      user: ({ userId }) => loaders.user(userId) as Promise<UserRow>,
      items({ id, itemCount }, _args, context, info) {
        return chargeForList(itemCount, context, info) ? loaders.items(id) : [];
      },
      note: (order, _args, context) =>
        "note" in order ? order.note && chargedText(order.note, context) : loadNote(order, context),
      createdAt: ({ createdAt }) => createdAt.toISOString(),
    },
    OrderItem: { sku: ({ sku }, _args, context) => chargedText(sku, context) },
  };
}
