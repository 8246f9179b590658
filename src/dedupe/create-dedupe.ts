import { Engine } from "./engine/engine.js";
import type { Warn } from "./events.js";
import { FieldCall } from "./graphql/field-call.js";
import { outsideCalls } from "./graphql/outside.js";
import { databaseOf } from "./ledger/ledger.js";
import { abandonAttempt, listUnfinished, resolveStep } from "./ledger/protocol/unfinished.js";
import { startSweeping } from "./ledger/sweeper.js";
import { sleep } from "./promises.js";
import { Fields } from "./registry/fields.js";
import { Registry } from "./registry/registry.js";
import type { Wrap } from "./schema/apply.js";
import { typeDefs } from "./schema/directive.js";
import { assertSupportedGraphql } from "./schema/input-values.js";
import { PROTECTOR, Protector } from "./schema/protector.js";
import { settingsFrom } from "./settings.js";
import type { Dedupe, DedupeOptions } from "./types.js";

/** Makes the `@dedupe` directive for one store. Throws if an option is unknown or bad. */
export function createDedupe<Context = unknown>(options: DedupeOptions<Context>): Dedupe {
  assertSupportedGraphql();
  const settings = settingsFrom(options as DedupeOptions);
  const warn: Warn = (code, message) => settings.emit({ type: "warning", code, message });
  const fields = new Fields(settings);
  const engine = new Engine(settings, (target) => fields.keysOf(target, false).keySet);
  const wrap: Wrap = (rule, resolver) => (source, args, context, info) => {
    const resolve = (): unknown => resolver(source, args, context, info);
    return engine.answer(new FieldCall(settings, { rule, args, context, info, resolve }));
  };
  const registry = new Registry(settings);
  const protector = new Protector({ settings, wrap, fields });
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
    ...outsideCalls(settings, fields, (call) => engine.answer(call)),
    inspect: async (field, args, owner) => registry.inspect(fields.keysOf({ ...owner, field, args }, false)),
    remember: async (field, args, owner) => registry.remember(fields.keysOf({ ...owner, field, args }, true)),
    forget: async (field, args, owner) => registry.forget(fields.keysOf({ ...owner, field, args }, false)),
    unfinished: (listOptions) => listUnfinished(settings, listOptions),
    resolveStep: (id, name, value) => resolveStep(settings, id, name, value),
    abandon: (id) => abandonAttempt(settings, id),
    close() {
      closing ??= Promise.all([
        engine.close(),
        stopSweeping && Promise.race([stopSweeping(), sleep(settings.maxRunMs, { ref: false })]),
      ]).then(leaveStore);
      return closing;
    },
  };
}
