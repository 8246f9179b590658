import type { AsyncLedger } from "../../types.js";
import type { Dialect } from "../dialects/tables.js";
import { callbackEnded } from "../errors.js";
import type { WithSession } from "./drizzle-types.js";
import { ormLedger } from "./sql.js";

/** Stands in for the connection once a transaction is over. Both drivers would run a late query outside it. */
const ENDED: object = new Proxy(
  {},
  {
    get() {
      throw callbackEnded();
    },
  },
);

/** A ledger in Drizzle's own transactions, for the drivers that have no faster path. */
export function drizzleLedger<Tx, Client>(
  db: WithSession<Client>,
  dialect: Dialect,
  query: (client: Client, text: string, values: (string | number)[]) => unknown,
): AsyncLedger<Tx> {
  const ledger = ormLedger<WithSession<Client>>(
    "drizzle",
    {
      dialect,
      async transaction(body) {
        let session: WithSession<Client>["session"] | undefined;
        try {
          await db.session.transaction((tx: WithSession<Client>) => {
            session = tx.session;
            return body(tx);
          });
        } finally {
          if (session) session.client = ENDED as Client;
        }
      },
      query: (tx, text, values) => query(tx.session.client, text, values),
    },
    { survivesDisconnect: false },
  );
  return ledger as AsyncLedger<never>;
}
