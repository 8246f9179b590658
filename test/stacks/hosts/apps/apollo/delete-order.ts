import { eq } from "drizzle-orm";
import type { GraphQLResolveInfo } from "graphql";
import { db, orders } from "./db.js";

export const deleteOrder = (id: number, _info: GraphQLResolveInfo) =>
  db.delete(orders).where(eq(orders.id, id)).returning();
