import type { OrderRepository, OrderRow, UserRow } from "../db/repository.js";
import { chargeForList } from "../graphql/limits.js";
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
  const ofEveryone: PageSource<OrderRow> = {
    table: "orders",
    list: (range) => orders.list(range),
    count: () => loaders.total("orders"),
  };
  const ofUser = (userId: number): PageSource<OrderRow> => ({
    table: "orders",
    list: (range) => loaders.ordersOfUser({ userId, ...range }),
    count: () => loaders.orderCountOfUser(userId),
  });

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
        chargeForList(itemCount, context, info);
        return loaders.items(id);
      },
      createdAt: ({ createdAt }) => createdAt.toISOString(),
    },
  };
}
