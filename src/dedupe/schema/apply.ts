import { MapperKind, mapSchema } from "@graphql-tools/utils";
import {
  defaultFieldResolver,
  type GraphQLFieldResolver,
  type GraphQLSchema,
  getNamedType,
  isInterfaceType,
  isObjectType,
  isUnionType,
} from "graphql";
import type { Warning } from "../events.js";
import type { Settings } from "../settings.js";
import { declarationOf, usesOn } from "./declaration.js";
import { groupWarning, linkRules } from "./groups.js";
import { Mistakes } from "./mistakes.js";
import { misplacement } from "./placement.js";
import { type Rule, ruleOf } from "./rules.js";
import { ruleInWords } from "./wording.js";

export type Resolver = GraphQLFieldResolver<unknown, unknown, Record<string, unknown>>;

/** Marks a guarded field. Unlike a mark on the resolver, it outlives other wrappers. */
const GUARDED = "graphqlDedupeGuarded";

function whyCallerIsNeeded(rule: Rule): string {
  if (!rule.perCaller) return "it can replay results";
  return rule.entries ? "its scope is CALLER" : "without keys its scope is CALLER";
}

/** The rules of all fields that carry the directive. Throws all their mistakes in one error. */
export function readRules(schema: GraphQLSchema, settings: Settings): Rule[] {
  const mistakes = new Mistakes();
  const rules: Rule[] = [];
  for (const type of Object.values(schema.getTypeMap())) {
    if (!isObjectType(type) && !isInterfaceType(type)) continue;
    const fields = Object.values(type.getFields()).filter((field) => usesOn(field).length > 0);
    const misplaced = fields.length > 0 && misplacement(schema, type);
    for (const field of fields) {
      const name = `${type.name}.${field.name}`;
      const complain = mistakes.about(name);
      const [written = {}, ...repeats] = usesOn(field);
      if (misplaced) complain(misplaced);
      if (repeats.length > 0) complain("@dedupe is given more than once. List all keys in one directive.");
      const rule = ruleOf(name, field, declarationOf(written, complain), complain);
      if (rule.needsCaller && !settings.caller) {
        complain(
          `${whyCallerIsNeeded(rule)}, so createDedupe needs the caller option. To treat all callers as one, return a constant.`,
        );
      }
      rules.push(rule);
    }
  }
  const linked = linkRules(rules, mistakes);
  mistakes.throwIfAny();
  return linked;
}

function reportsErrorsAsData({ definition }: Rule): boolean {
  const type = getNamedType(definition.type);
  if (!isObjectType(type) && !isInterfaceType(type)) return isUnionType(type);
  return "errors" in type.getFields() || "userErrors" in type.getFields();
}

function warningsOf(rule: Rule, rules: readonly Rule[], settings: Settings): Omit<Warning, "type">[] {
  const warnings: Omit<Warning, "type">[] = [];
  if (!settings.isFailure && reportsErrorsAsData(rule)) {
    warnings.push({
      code: "ERRORS_AS_DATA",
      message: `${rule.field} can return errors as data, which count as successes and block retries. Set the isFailure option.`,
    });
  }
  if (rule.ttlMs === Infinity && !settings.store.outlivesProcess) {
    warnings.push({
      code: "PERMANENT_IN_MEMORY",
      message: `${rule.field} is permanent, but the memory store forgets its keys when the process ends.`,
    });
  }
  const lonely = groupWarning(rule, rules);
  return lonely ? [...warnings, lonely] : warnings;
}

/** A copy of the schema in which each rule's resolver is wrapped, unless it already was. */
export function guardFields(
  schema: GraphQLSchema,
  rules: readonly Rule[],
  settings: Settings,
  wrap: (rule: Rule, resolve: Resolver) => Resolver,
): GraphQLSchema {
  const byField = new Map(rules.map((rule) => [rule.field, rule]));
  return mapSchema(schema, {
    [MapperKind.OBJECT_FIELD]: (config, fieldName, typeName) => {
      const rule = byField.get(`${typeName}.${fieldName}`);
      if (!rule || config.extensions?.[GUARDED]) return config;
      for (const warning of warningsOf(rule, rules, settings)) {
        settings.emit({ type: "warning", field: rule.field, ...warning });
      }
      return {
        ...config,
        description: [config.description, ruleInWords(rule)].filter(Boolean).join("\n\n"),
        extensions: { ...config.extensions, [GUARDED]: true },
        resolve: wrap(rule, config.resolve ?? defaultFieldResolver),
      };
    },
  });
}
