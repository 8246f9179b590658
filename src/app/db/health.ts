import type { WriteFault } from "../health.js";
import type { Database, DatabaseDriver } from "./repository.js";

/** How long a refused write marks the database, unless a later write succeeds. */
const REMEMBER_MS = 10_000;

/**
 * Adds the health check. A probe alone is not enough: on a full disk it can succeed while every order
 * fails. So the check also reports a write that was refused just now.
 */
export function withHealthCheck({ probe, writeFaultOf, ...database }: DatabaseDriver): Database {
  let refused: { fault: WriteFault; at: number } | undefined;

  async function observed<Row>(write: Promise<Row>): Promise<Row> {
    try {
      const row = await write;
      if (row) refused = undefined;
      return row;
    } catch (error) {
      const fault = writeFaultOf(error);
      if (fault) refused = { fault, at: performance.now() };
      throw error;
    }
  }

  const { users, orders } = database;
  return {
    ...database,
    users: { ...users, insert: (user) => observed(users.insert(user)) },
    orders: { ...orders, insert: (order, items, info) => observed(orders.insert(order, items, info)) },
    async health() {
      try {
        await probe();
      } catch (error) {
        return writeFaultOf(error) ?? "down";
      }
      return refused && performance.now() - refused.at < REMEMBER_MS ? refused.fault : "up";
    },
  };
}
