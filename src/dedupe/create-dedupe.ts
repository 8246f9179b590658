import type { Warn } from "./events.js";
import { Guard } from "./guard/guard.js";
import { databaseOf } from "./ledger/ledger.js";
import { abandonAttempt, listUnfinished, resolveStep } from "./ledger/protocol/unfinished.js";
import { startSweeping } from "./ledger/sweeper.js";
import { Fields } from "./registry/fields.js";
import { Registry } from "./registry/registry.js";
import { typeDefs } from "./schema/directive.js";
import { assertSupportedGraphql } from "./schema/input-values.js";
import { PROTECTOR, Protector } from "./schema/protector.js";
import { settingsFrom } from "./settings.js";
import { sleep } from "./sleep.js";
import type { Dedupe, DedupeOptions } from "./types.js";

/** Makes the `@dedupe` directive for one store. Throws if an option is unknown or bad. */
export function createDedupe<Context = unknown>(options: DedupeOptions<Context>): Dedupe {
  assertSupportedGraphql();
  const settings = settingsFrom(options as DedupeOptions);
  const warn: Warn = (code, message) => settings.emit({ type: "warning", code, message });
  const fields = new Fields(settings);
  const guard = new Guard(settings, (target) => fields.keysOf(target, false).keySet);
  const registry = new Registry(settings);
  const protector = new Protector({ settings, guard, registry: fields });
  const leaveStore = settings.store.open(warn);
  const database = databaseOf(settings.ledger);
  const stopSweeping = database && startSweeping(database, warn);
  let closing: Promise<void> | undefined;

  return {
    ...{ [PROTECTOR]: protector },
    typeDefs,
    apply: (schema, applyOptions) => protector.apply(schema, applyOptions),
    check: (schema) => protector.check(schema),
    middleware: protector.middleware.bind(protector) as Dedupe["middleware"],
    inspect: async (field, args, owner) => registry.inspect(fields.keysOf({ ...owner, field, args }, false)),
    remember: async (field, args, owner) => registry.remember(fields.keysOf({ ...owner, field, args }, true)),
    forget: async (field, args, owner) => registry.forget(fields.keysOf({ ...owner, field, args }, false)),
    unfinished: (listOptions) => listUnfinished(settings, listOptions),
    resolveStep: (id, name, value) => resolveStep(settings, id, name, value),
    abandon: (id) => abandonAttempt(settings, id),
    close() {
      closing ??= Promise.all([
        guard.close(),
        stopSweeping && Promise.race([stopSweeping(), sleep(settings.maxRunMs, { ref: false })]),
      ]).then(leaveStore);
      return closing;
    },
  };
}
