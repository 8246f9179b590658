import { assertSchema, type GraphQLResolveInfo, type GraphQLSchema } from "graphql";
import { checkOptions } from "../options.js";
import type { Settings } from "../settings.js";
import type { ApplyOptions } from "../types.js";
import { guardFields } from "./apply.js";
import { withoutDefinition } from "./hide-definition.js";
import { enteredGuard, insideGuard, type Resolver, wasGuarded } from "./marks.js";
import { readRules } from "./read-rules.js";
import type { Rule } from "./rules.js";
import { type Setup, warningsOf } from "./warnings.js";

/** What the protector needs from the rest of the library. */
interface Parts {
  readonly settings: Settings;
  readonly guard: {
    wrap(rule: Rule, resolve: Resolver): Resolver;
    run(rule: Rule, resolve: Resolver, ...call: Parameters<Resolver>): unknown;
  };
  readonly registry: { add(rules: readonly Rule[], schema: GraphQLSchema): void };
}

/** Rules by type name, then by field name, so that a look-up builds no string. */
type RuleIndex = Map<string, Map<string, Rule>>;

function addTo(index: RuleIndex, rules: readonly Rule[]): RuleIndex {
  for (const rule of rules) {
    const [typeName = ""] = rule.field.split(".");
    index.set(typeName, (index.get(typeName) ?? new Map<string, Rule>()).set(rule.definition.name, rule));
  }
  return index;
}

function wrappedByApply({ field }: Rule): Error {
  return new Error(
    `${field} is guarded by dedupe.apply and also goes through dedupe.middleware, so its replays could skip authorisation. Replace dedupe.apply(schema) with dedupe.check(schema).`,
  );
}

/** Connects schemas to the guard: by wrapping their resolvers, or one call at a time as a middleware. */
export class Protector {
  readonly #parts: Parts;
  /** For each schema that `check` or `middleware` has met: its rules, or the error that lists its mistakes. */
  readonly #indexes = new WeakMap<GraphQLSchema, RuleIndex | Error>();
  /** The rules of every schema given to `check`. */
  readonly #checked: RuleIndex = new Map();
  /** A host may serve a copy of the checked schema, whose warnings would be the same. */
  readonly #warned = new Set<string>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  apply(schema: GraphQLSchema, options: ApplyOptions = {}): GraphQLSchema {
    checkOptions("apply", options, {
      hideDefinition: ["true or false", (value) => typeof value === "boolean"],
    });
    const rules = this.#register(schema, "apply");
    const guarded = guardFields(schema, rules, (rule, resolve) => this.#parts.guard.wrap(rule, resolve));
    return options.hideDefinition ? withoutDefinition(guarded) : guarded;
  }

  check(schemas: GraphQLSchema | readonly GraphQLSchema[]): void {
    for (const schema of [schemas].flat()) {
      const rules = this.#register(schema, "check");
      addTo(this.#checked, rules);
      this.#indexes.set(schema, addTo(new Map(), rules));
    }
  }

  middleware(resolve: Resolver, ...[source, args, context, info]: Parameters<Resolver>): unknown {
    const rule = this.#ruleFor(info);
    if (!rule) return resolve(source, args, context, info);
    if (wasGuarded(info.parentType.getFields()[info.fieldName] ?? rule.definition))
      throw wrappedByApply(rule);
    if (enteredGuard(info, rule.field)) return resolve(source, args, context, info);
    return this.#parts.guard.run(
      rule,
      insideGuard({ field: rule.field }, resolve),
      source,
      args,
      context,
      info,
    );
  }

  #ruleFor(info: GraphQLResolveInfo): Rule | undefined {
    if (!info?.schema) throw new TypeError("dedupe.middleware takes (resolve, source, args, context, info).");
    let index = this.#indexes.get(info.schema);
    if (!index) {
      index = this.#indexOnFirstUse(info.schema);
      this.#indexes.set(info.schema, index);
    }
    if (!(index instanceof Map)) throw index;
    return index.get(info.parentType.name)?.get(info.fieldName);
  }

  #indexOnFirstUse(schema: GraphQLSchema): RuleIndex | Error {
    try {
      const rules = this.#register(schema, "check");
      // A host's copy of a checked schema may have lost its directives, and must not go unguarded.
      return rules.length > 0 ? addTo(new Map(), rules) : this.#checked;
    } catch (error) {
      return error as Error;
    }
  }

  /** Runs the start-up checks, and makes the fields known to `inspect`, `remember` and `forget`. */
  #register(schema: GraphQLSchema, via: Setup["via"]): Rule[] {
    const { settings, registry } = this.#parts;
    const rules = readRules(assertSchema(schema), settings);
    registry.add(rules, schema);
    for (const warning of warningsOf({ schema, rules, settings, via })) {
      if (!this.#warned.has(warning.message)) settings.emit(warning);
      this.#warned.add(warning.message);
    }
    return rules;
  }
}
