// Finds each field's rule: in its directive, in the `rules` option, or in a checked schema of which it is a copy.
import { type GraphQLNamedType, type GraphQLSchema, getNullableType, isObjectType } from "graphql";
import { nearest } from "../nearest.js";
import type { Settings } from "../settings.js";
import { executorBypass } from "./bypasses.js";
import { comparedInputFinder, isPassword } from "./compared-inputs.js";
import { type Arguments, type Declaration, declarationOf, hasDirective, usesOn } from "./directive.js";
import { errorListing, type Finding } from "./findings.js";
import { type About, linkRules } from "./groups.js";
import { wasGuarded } from "./marks.js";
import type { Field } from "./paths.js";
import { checkDeclaration, type Rule, ruleOf, takesKey } from "./rules.js";
import { fieldsOf, placementCheck, typesInQueries } from "./type-graph.js";

/** How a schema came to be read. "middleware" is the first call to one that nobody has checked. */
export type Via = "apply" | "check" | "middleware";

export interface Reading {
  readonly schema: GraphQLSchema;
  /** Those of its directives and of the `rules` option. With no directive at all, it borrows the checked schemas'. */
  readonly rules: readonly Rule[];
  /** The fields that a `Type.*` rule has left out. */
  readonly skipped: readonly string[];
}

/** Looks at the rules once they are read, and returns further mistakes. */
export type Review = (readings: readonly Reading[], mistakes: readonly Finding[]) => readonly Finding[];

const parentsIn = (schema: GraphQLSchema): GraphQLNamedType[] =>
  Object.values(schema.getTypeMap()).filter((type) => fieldsOf(type).length > 0);

const hasDirectives = (schema: GraphQLSchema): boolean =>
  parentsIn(schema).flatMap(fieldsOf).some(hasDirective);

const signatureOf = ({ args, type }: Field): string =>
  `${args.map((arg) => `${arg.name}:${arg.type}`).sort()} ${type}`;

/** A guard on a namespace would take calls to different fields below it for duplicates. */
function mayBeNamespace({ args, type }: Field, inQueries: Set<GraphQLNamedType>): boolean {
  const object = getNullableType(type);
  if (!isObjectType(object)) return false;
  if (args.length === 0 || /Mutations?$/.test(object.name)) return true;
  return !inQueries.has(object) && fieldsOf(object).some((field) => field.args.length > 0);
}

export class RuleReader {
  readonly #settings: Settings;
  readonly #option: ReadonlyMap<string, Arguments | false>;
  /** The names in the `rules` option that no schema has had so far. */
  readonly #unmatched: Set<string>;
  /** The rules of the directives in every checked schema, by field. */
  #checked: ReadonlyMap<string, Rule> = new Map();

  constructor(settings: Settings) {
    this.#settings = settings;
    this.#option = new Map(Object.entries(settings.rules ?? {}));
    this.#unmatched = new Set(this.#option.keys());
  }

  /** Throws the mistakes of all the schemas in one error. */
  read(schemas: readonly GraphQLSchema[], via: Via, review: Review = () => []): Reading[] {
    const mistakes: Finding[] = [];
    const about: About = (field) => (text) => void mistakes.push({ field, text });
    const checked = new Map(this.#checked);
    const originals = schemas.filter(hasDirectives);
    const readings = originals.map((schema) => this.#readOne(schema, via, new Map(), about));
    for (const rule of via === "check" ? readings.flatMap(({ rules }) => rules) : []) {
      if (hasDirective(rule.definition)) checked.set(rule.field, rule);
    }
    for (const schema of schemas) {
      if (!originals.includes(schema)) readings.push(this.#readOne(schema, via, checked, about));
    }
    this.#matchNames(schemas, about);
    const all = [...mistakes, ...review(readings, mistakes)];
    if (all.length > 0) throw errorListing(all);
    this.#checked = checked;
    return readings;
  }

  #readOne(schema: GraphQLSchema, via: Via, lenders: ReadonlyMap<string, Rule>, about: About): Reading {
    const misplacementOf = placementCheck(schema);
    const inQueries = typesInQueries(schema);
    const passwordOf = comparedInputFinder(schema, isPassword);
    const rules: Rule[] = [];
    const skipped: string[] = [];
    const declare = (name: string, type: GraphQLNamedType, written: Arguments): Declaration => {
      const complain = about(name);
      const misplaced = misplacementOf(type);
      if (misplaced) complain(misplaced);
      const declared = declarationOf(written, complain);
      checkDeclaration(declared, this.#settings, complain);
      return declared;
    };
    const ruleFor = (name: string, field: Field, declared: Declaration): Rule => {
      const rule = ruleOf(name, field, declared, about(name));
      return { ...rule, password: passwordOf(rule) };
    };

    for (const type of parentsIn(schema)) {
      const forAll = this.#option.get(`${type.name}.*`);
      const wildcard = forAll && declare(`${type.name}.*`, type, forAll);
      // A wildcard also covers updates, and a window would refuse the last of A, B, A.
      const window = wildcard &&
        forAll.ttlMs === undefined &&
        !wildcard.permanent && { ttlMs: 0, observedTtlMs: wildcard.ttlMs };
      if (window && wildcard.onDuplicate === "REPLAY" && !takesKey(wildcard) && this.#settings.mayEnforce)
        about(`${type.name}.*`)(
          "a wildcard has no window by default, so onDuplicate: REPLAY has no result to replay. Add ttlMs: 30000, and give updates rules of their own.",
        );
      for (const field of fieldsOf(type)) {
        const name = `${type.name}.${field.name}`;
        const complain = about(name);
        const [directive, ...repeats] = usesOn(field);
        const named = this.#option.get(name);
        if (repeats.length > 0) complain("@dedupe is given more than once. List all keys in one directive.");
        if (directive && named !== undefined)
          complain("it has @dedupe, and is also named in the rules option. Keep one of them.");

        const written = directive ?? named;
        const lent = lenders.get(name);
        // A schema that the user passes in may be another API, whose field only has the same name.
        if (lent && (via === "middleware" || signatureOf(lent.definition) === signatureOf(field)))
          rules.push({ ...lent, definition: field });
        else if (written) rules.push(ruleFor(name, field, declare(name, type, written)));
        else if (!wildcard || written === false) continue;
        else if (mayBeNamespace(field, inQueries)) skipped.push(name);
        else rules.push({ ...ruleFor(name, field, wildcard), ...window, wildcard: true });
      }
    }

    // After `check` the guard may yet be called some other way, so there this is one of the risks.
    for (const rule of via === "apply" ? rules : []) {
      const bypass = !wasGuarded(rule.definition) && executorBypass(schema, rule);
      if (bypass) about(rule.field)(`it ${bypass.reason}`);
    }
    return { schema, rules: linkRules(rules, about), skipped };
  }

  #matchNames(schemas: readonly GraphQLSchema[], about: About): void {
    if (this.#unmatched.size === 0 || schemas.length === 0) return;
    const namesIn = (type: GraphQLNamedType): string[] =>
      [...fieldsOf(type).map(({ name }) => name), "*"].map((field) => `${type.name}.${field}`);
    for (const name of schemas.flatMap(parentsIn).flatMap(namesIn)) this.#unmatched.delete(name);

    const mutations = [
      ...new Set(schemas.flatMap((schema) => schema.getMutationType() ?? []).flatMap(namesIn)),
    ];
    for (const name of this.#unmatched) {
      about(name)(
        `the rules option names it, but no schema has it. ${nearest(name, mutations)} If it is in another schema, first give them all to dedupe.check([a, b]).`,
      );
    }
  }
}
