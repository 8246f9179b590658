import type { GraphQLResolveInfo } from "graphql";
import { attachedTo } from "../claim.js";
import type { DatabaseGuard, GuardHost } from "../engine/database-guard.js";
import type { Running } from "../engine/running.js";
import { START_GUARD } from "../engine/start-guard.js";
import type { AsyncLedger, Ledger } from "../types.js";
import type { Callback, Database } from "./database.js";
import { startGuard } from "./guard.js";
import type { Session } from "./protocol/session.js";

/** Shared by every copy of this library. */
const DATABASE: unique symbol = Symbol.for("graphql-dedupe.database");

/** The public face of a database. */
export function ledgerOn<Tx>(database: Database): AsyncLedger<Tx> {
  async function once(info: GraphQLResolveInfo, callback: Callback, options?: object): Promise<unknown> {
    const running = attachedTo<Running>(info, "ledger.once");
    if (databaseOf(running.call.settings.ledger) !== database) {
      throw new Error(
        `ledger.once was called in ${running.call.rule.field} on a ledger that createDedupe was not given, so nothing would sweep or forget its rows. Pass it as the option: createDedupe({ store, ledger }). With a database for each tenant, make a dedupe for each.`,
      );
    }
    // The call's guard is this ledger's, and so is its session.
    return (running.openSession("ledger.once") as Session).once(callback, options, info);
  }
  const start = (host: GuardHost): DatabaseGuard => startGuard(database, host);
  return { once, [DATABASE]: database, [START_GUARD]: start } as AsyncLedger<Tx>;
}

export function databaseOf(ledger: Ledger | undefined): Database | undefined {
  return (ledger as { [DATABASE]?: Database } | undefined)?.[DATABASE];
}
