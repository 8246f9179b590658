// Ledgers whose `once` is a plain transaction, which leaves the lock store as the only guard.
import * as real from "graphql-dedupe/drizzle";

export * from "graphql-dedupe/drizzle";

export function sqliteLedger(db) {
  db.$client.pragma("busy_timeout = 5000");
  return {
    ...real.sqliteLedger(db),
    once: async (_info, write) => db.transaction(write, { behavior: "immediate" }),
  };
}

export const postgresLedger = (db) => ({
  ...real.postgresLedger(db),
  once: (_info, write) => db.transaction(write),
});
