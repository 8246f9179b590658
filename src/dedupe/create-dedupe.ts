import { Engine } from "./engine/engine.js";
import { required, startGuardOf } from "./engine/start-guard.js";
import { TEST_SEAM, type TestSeam } from "./engine/test-seam.js";
import type { Warn } from "./events.js";
import { FIELD_FRONT, fieldCall } from "./graphql/field-call.js";
import { outsideCalls } from "./graphql/outside.js";
import { Fields } from "./registry/fields.js";
import { forget, inspect, remember } from "./registry/registry.js";
import type { Wrap } from "./schema/apply.js";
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
  const guard = startGuardOf({ settings, warn, keysOf: (target) => fields.keysOf(target, false).keySet });
  if (settings.ledger && !guard)
    throw new TypeError(
      "createDedupe: ledger must be a ledger from the /sql or /drizzle entry of release 0.4 or later.",
    );
  const engine = new Engine(settings, guard);
  const wrap: Wrap = (rule, resolve) => (source, args, context, info) => {
    const resolver = (): unknown => resolve(source, args, context, info);
    return engine.answer(fieldCall(FIELD_FRONT, settings, { rule, args, context, info, resolver }));
  };
  const registry = { settings, rows: guard?.keys };
  const protector = new Protector({ settings, wrap, fields });
  const seam: TestSeam = { engine, newEngine: (own) => new Engine(own, guard) };
  const leaveStore = settings.store.open(warn);
  let closing: Promise<void> | undefined;

  return {
    ...{ [PROTECTOR]: protector, [TEST_SEAM]: seam },
    get typeDefs() {
      return protector.typeDefs();
    },
    apply: (schema, applyOptions) => protector.apply(schema, applyOptions),
    check: (schema) => protector.check(schema),
    middleware: protector.middleware.bind(protector) as Dedupe["middleware"],
    ...outsideCalls(settings, fields, guard, (call) => engine.answer(call)),
    inspect: async (field, args, owner) => inspect(registry, fields.keysOf({ ...owner, field, args }, false)),
    remember: async (field, args, owner) =>
      remember(registry, fields.keysOf({ ...owner, field, args }, true)),
    forget: async (field, args, owner) => forget(registry, fields.keysOf({ ...owner, field, args }, false)),
    unfinished: async (listOptions) => required(guard, "unfinished").attempts.unfinished(listOptions),
    resolveStep: async (id, name, value) =>
      required(guard, "resolveStep").attempts.resolveStep(id, name, value),
    abandon: async (id) => required(guard, "abandon").attempts.abandon(id),
    close() {
      protector.stopExpectingSchema();
      closing ??= Promise.all([engine.close(), guard?.close()]).then(leaveStore);
      return closing;
    },
  };
}
