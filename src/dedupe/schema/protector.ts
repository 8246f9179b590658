import { assertSchema, type GraphQLResolveInfo, type GraphQLSchema } from "graphql";
import { checkOptions } from "../options.js";
import type { Settings } from "../settings.js";
import type { ApplyOptions } from "../types.js";
import { guardFields, type Wrap } from "./apply.js";
import { type BypassCheck, executorBypass, missingInterceptor } from "./bypasses.js";
import { hasDirective, typeDefs } from "./directive.js";
import { withoutDefinition } from "./hide-definition.js";
import { enteredGuard, insideGuard, type Resolver, wasGuarded } from "./marks.js";
import { type Reading, RuleReader, type Via } from "./read-rules.js";
import { Reviewer } from "./review.js";
import { type Rule, typeNameOf } from "./rules.js";

/** Where a `dedupe` keeps its protector, for the /nestjs entry of any copy of this library. */
export const PROTECTOR: unique symbol = Symbol.for("graphql-dedupe.protector");

/** What the protector needs from the rest of the library. */
interface Parts {
  readonly settings: Settings;
  readonly wrap: Wrap;
  readonly fields: { add(rules: readonly Rule[], schema: GraphQLSchema): void };
}

/** Rules by type name, then by field name, so that a look-up builds no string. */
type RuleIndex = Map<string, Map<string, Rule>>;

const NOT_APPLIED_AFTER_MS = 10_000;

function indexOf({ rules }: Reading): RuleIndex {
  const index: RuleIndex = new Map();
  for (const rule of rules) {
    const type = typeNameOf(rule);
    index.set(type, (index.get(type) ?? new Map<string, Rule>()).set(rule.definition.name, rule));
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
  readonly #reader: RuleReader;
  readonly #reviewer: Reviewer;
  /** For each schema that `check` or `middleware` has met: its rules, or the error that lists its mistakes. */
  readonly #indexes = new WeakMap<GraphQLSchema, RuleIndex | Error>();
  /** The same for the schemas that have no directive. Emptied when `check` finds directives for them to borrow. */
  #borrowers = new WeakMap<GraphQLSchema, RuleIndex | Error>();
  readonly #checked = new WeakSet<GraphQLSchema>();
  #expectsSchema = true;
  #reminder: NodeJS.Timeout | undefined;
  #hostBypass: BypassCheck | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#reader = new RuleReader(parts.settings);
    this.#reviewer = new Reviewer(parts.settings);
  }

  /** A server that serves the definition accepts the directive, and starts cleanly even if nothing guards it. */
  typeDefs(): string {
    const message =
      "dedupe.typeDefs was read, but no schema has been given since, so @dedupe may be guarding nothing. Serve the schema that dedupe.apply(schema) returns, or call dedupe.check(schema) if you use dedupe.middleware.";
    const warn = (): void => this.#parts.settings.emit({ type: "warning", code: "NOT_APPLIED", message });
    if (this.#expectsSchema) this.#reminder ??= setTimeout(warn, NOT_APPLIED_AFTER_MS).unref();
    return typeDefs;
  }

  /** Ends the wait for a schema, so that NOT_APPLIED is never given. */
  stopExpectingSchema(): void {
    this.#expectsSchema = false;
    clearTimeout(this.#reminder);
  }

  apply(schema: GraphQLSchema, options: ApplyOptions = {}): GraphQLSchema {
    checkOptions("apply", options, {
      hideDefinition: ["true or false", (value) => typeof value === "boolean"],
    });
    const rules = this.#register([schema], "apply").flatMap(({ rules }) => rules);
    const guarded = guardFields(schema, rules, this.#parts.wrap);
    return options.hideDefinition ? withoutDefinition(guarded) : guarded;
  }

  /** `hostBypass` is given by a host that can see how it will call the resolvers. */
  check(given: GraphQLSchema | readonly GraphQLSchema[], hostBypass?: BypassCheck): void {
    const schemas = [given].flat();
    this.#index(schemas, "check", hostBypass);
    for (const schema of schemas) this.#checked.add(schema);
  }

  middleware(resolve: Resolver, ...[source, args, context, info]: Parameters<Resolver>): unknown {
    const rule = this.#ruleFor(info);
    if (!rule) return resolve(source, args, context, info);
    if (wasGuarded(info.parentType.getFields()[info.fieldName] ?? rule.definition))
      throw wrappedByApply(rule);
    if (enteredGuard(info, rule.field)) return resolve(source, args, context, info);
    const guarded = this.#parts.wrap(rule, insideGuard({ field: rule.field }, resolve));
    return guarded(source, args, context, info);
  }

  /** Whether a call should go through `middleware`. A mistake that may be in the `rules` option stops every mutation. */
  guards(info: GraphQLResolveInfo): boolean {
    const index = this.#indexFor(info.schema);
    if (index instanceof Map) return index.get(info.parentType.name)?.has(info.fieldName) === true;
    return this.#parts.settings.rules !== undefined && info.operation.operation === "mutation";
  }

  /** A host that calls `middleware` itself says how to find the fields that it would miss. The first to say so counts. */
  useHost(bypassOf: BypassCheck): void {
    this.#hostBypass ??= bypassOf;
    this.stopExpectingSchema();
  }

  #ruleFor(info: GraphQLResolveInfo): Rule | undefined {
    if (!info?.schema) throw new TypeError("dedupe.middleware takes (resolve, source, args, context, info).");
    const index = this.#indexFor(info.schema);
    if (!(index instanceof Map)) throw index;
    return index.get(info.parentType.name)?.get(info.fieldName);
  }

  #indexFor(schema: GraphQLSchema): RuleIndex | Error {
    const known = this.#indexes.get(schema) ?? this.#borrowers.get(schema);
    if (known) return known;
    try {
      this.#index([schema], this.#checked.has(schema) ? "check" : "middleware");
    } catch (error) {
      this.#indexes.set(schema, error as Error);
    }
    return this.#indexFor(schema);
  }

  #index(schemas: readonly GraphQLSchema[], via: Via, hostBypass?: BypassCheck): void {
    const inHost = hostBypass ?? this.#hostBypass ?? missingInterceptor();
    const bypassOf: BypassCheck = (...field) => executorBypass(...field) ?? inHost(...field);
    // The readings of schemas with directives come first.
    for (const reading of this.#register(schemas, via, bypassOf)) {
      const lends = reading.rules.some(({ definition }) => hasDirective(definition));
      if (lends && via === "check") this.#borrowers = new WeakMap();
      this.#indexes.delete(reading.schema);
      (lends ? this.#indexes : this.#borrowers).set(reading.schema, indexOf(reading));
    }
  }

  /** Runs the start-up checks, and makes the fields known to `inspect`, `remember` and `forget`. */
  #register(schemas: readonly GraphQLSchema[], via: Via, bypassOf?: BypassCheck): Reading[] {
    this.stopExpectingSchema();
    const readings = this.#reader.read(schemas.map(assertSchema), via, (...read) =>
      this.#reviewer.review(...read, via, bypassOf),
    );
    for (const { schema, rules } of readings) this.#parts.fields.add(rules, schema);
    return readings;
  }
}
