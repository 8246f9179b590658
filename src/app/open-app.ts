import type { GraphQLSchema } from "graphql";
import { createDedupe, type Dedupe, type DedupeEvent } from "../dedupe/index.js";
import type { Context } from "./context.js";
import { openDatabase } from "./db/open.js";
import type { Database } from "./db/repository.js";
import { logEvent } from "./event-log.js";
import { loadSchema, readSchemaFile, usesDedupe } from "./load-schema.js";
import type { Logger } from "./log.js";
import { type Locks, openLocks } from "./redis/locks.js";
import { type Settings, warnOfSettings } from "./settings.js";

/** The server's parts below HTTP, which the `inspect` and `forget` commands use too. */
export interface App {
  readonly dedupe: Dedupe;
  readonly schema: GraphQLSchema;
  readonly database: Database;
  readonly locks: Locks;
  /** The fields that have the directive, as "Mutation.createUser". */
  readonly guardedFields: readonly string[];
  /** Whether every guarded field runs while the store is down. */
  readonly proceedsWithoutStore: boolean;
  /** Waits for running calls, and then closes the connections. */
  close(): Promise<void>;
}

/** If a step fails, what was opened before it is closed again. */
export async function openApp(
  settings: Settings,
  log: Logger,
  onEvent?: (event: DedupeEvent<Context>) => void,
): Promise<App> {
  const opened: { close(): unknown }[] = [];
  const close = async (): Promise<void> => {
    for (const resource of opened.splice(0).reverse()) await resource.close();
  };
  warnOfSettings(settings, log);
  try {
    const document = readSchemaFile(settings.SCHEMA_PATH);
    const database = await openDatabase(settings.DATABASE_URL, log);
    opened.push(database);
    const locks = await openLocks(settings, log);
    opened.push(locks);
    const dedupe = createDedupe<Context>({
      authorize: false, // The gateway in front of the server does that.
      store: locks.store,
      ledger: database.ledger,
      caller: (context) => context.caller,
      idempotencyKey: (context) => context.idempotencyKey,
      secret: settings.DEDUPE_SECRET,
      // A schema with no directive is served with a warning. Under "enforce" the library would refuse it.
      mode: usesDedupe(document) ? settings.DEDUPE_MODE : "off",
      leaseMs: settings.LEASE_MS,
      onEvent(event) {
        if (event.type === "replayed")
          event.context.replayed = [...(event.context.replayed ?? []), event.path];
        logEvent(log, event);
        onEvent?.(event);
      },
    });
    opened.push(dedupe);
    const { schema, declarations } = await loadSchema(document, settings, { dedupe, database, log });
    const proceedsWithoutStore =
      settings.DEDUPE_MODE !== "enforce" || [...declarations.values()].every(({ proceeds }) => proceeds);
    const guardedFields = [...declarations.keys()];
    return { dedupe, schema, database, locks, guardedFields, proceedsWithoutStore, close };
  } catch (error) {
    await close();
    throw error;
  }
}
