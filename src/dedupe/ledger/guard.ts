// The ledger, as the engine sees it.
import type { DatabaseGuard, GuardHost } from "../engine/database-guard.js";
import { sleep } from "../promises.js";
import type { Database } from "./database.js";
import { forgetRows, isHeldByAttempt, readBothLayers, rememberRows } from "./protocol/keys.js";
import type { LedgerContext } from "./protocol/once.js";
import { review } from "./protocol/review.js";
import { graceMsOf } from "./protocol/rows.js";
import { Session } from "./protocol/session.js";
import { SharedReads } from "./protocol/shared-reads.js";
import { TableWatch } from "./protocol/table-watch.js";
import { abandonAttempt, findAttempt, listUnfinished, resolveStep } from "./steps/unfinished.js";
import { startSweeping } from "./sweeper.js";

export function startGuard(database: Database, { settings, warn, keysOf }: GuardHost): DatabaseGuard {
  const context: LedgerContext = {
    database,
    settings,
    keysOf,
    tables: new TableWatch(),
    emptyCommits: new Map(),
  };
  const reads = new SharedReads(database);
  const stopSweeping = startSweeping(database, warn);
  return {
    open: (call, lease) => new Session(call, context, lease),
    review: (call, records) => review(reads, call, records),
    hasAttempt: async ({ tenant, identity }) =>
      (await reads.read(tenant, identity.keySet.digests))?.some(
        (row) => isHeldByAttempt(row) || row?.undone,
      ) ?? false,
    keys: {
      read: (keys) => readBothLayers(database, settings.store, keys),
      remember: (rows) => rememberRows(database, rows, graceMsOf(settings)),
      forget: (digests) => forgetRows(database, digests),
    },
    attempts: {
      unfinished: (options) => listUnfinished(context, options),
      find: (id) => findAttempt(context, id),
      resolveStep: (id, name, value) => resolveStep(context, id, name, value),
      abandon: (id) => abandonAttempt(context, id),
    },
    close: () => Promise.race([stopSweeping(), sleep(settings.patienceMs, { ref: false })]),
  };
}
