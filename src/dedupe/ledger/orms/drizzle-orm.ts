import type { AsyncLedger } from "../../types.js";
import type { Dialect } from "../dialects/tables.js";
import type { WithSession } from "./drizzle-types.js";
import { refusingLate, type Send } from "./late-queries.js";
import { ormLedger } from "./sql.js";

/** The methods through which Drizzle sends a query to mysql2 or postgres.js. */
const SENDERS: readonly PropertyKey[] = ["query", "execute", "unsafe", "savepoint"];

/** The connection outlives the transaction, so it gets a stand-in and is not changed itself. */
function standIn<Client extends object>(client: Client, hasEnded: () => boolean): Client {
  return new Proxy(client, {
    get(target, name) {
      const member = Reflect.get(target, name);
      if (typeof member !== "function") return member;
      const bound = (member as Send).bind(target);
      return SENDERS.includes(name) ? refusingLate(bound, hasEnded) : bound;
    },
  });
}

/** A ledger in Drizzle's own transactions, for the drivers that have no faster path. */
export function drizzleLedger<Tx, Client extends object>(
  db: WithSession<Client>,
  dialect: Dialect,
  query: (client: Client, text: string, values: (string | number)[]) => unknown,
): AsyncLedger<Tx> {
  const ledger = ormLedger<WithSession<Client>>(
    "drizzle",
    {
      dialect,
      transaction: (body) =>
        db.session.transaction((tx: WithSession<Client>) => {
          let ended = false;
          tx.session.client = standIn(tx.session.client, () => ended);
          return body(tx).finally(() => {
            ended = true;
          });
        }),
      query: (tx, text, values) => query(tx.session.client, text, values),
    },
    { survivesDisconnect: false },
  );
  return ledger as AsyncLedger<never>;
}
