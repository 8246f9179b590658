import { type GraphQLSchema, isInterfaceType, isObjectType } from "graphql";
import type { Settings } from "../settings.js";
import { declarationOf, usesOn } from "./directive.js";
import { linkRules } from "./groups.js";
import { type Rule, ruleOf } from "./rules.js";
import { placementCheck } from "./type-graph.js";

function whyCallerIsNeeded(rule: Rule): string {
  if (!rule.perCaller) return "it can replay results";
  return rule.entries ? "its scope is CALLER" : "without keys its scope is CALLER";
}

/** The rules of all fields that carry the directive. Throws all their mistakes in one error. */
export function readRules(schema: GraphQLSchema, settings: Pick<Settings, "caller">): Rule[] {
  const mistakes: string[] = [];
  const about = (field: string) => (cause: string) => void mistakes.push(`- ${field}: ${cause}`);
  const misplacementOf = placementCheck(schema);
  const rules: Rule[] = [];
  for (const type of Object.values(schema.getTypeMap())) {
    if (!isObjectType(type) && !isInterfaceType(type)) continue;
    for (const field of Object.values(type.getFields())) {
      const [written, ...repeats] = usesOn(field);
      if (!written) continue;
      const name = `${type.name}.${field.name}`;
      const complain = about(name);
      const misplaced = misplacementOf(type);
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
  const linked = linkRules(rules, about);
  if (mistakes.length === 0) return linked;
  const heading = `@dedupe: ${mistakes.length} mistake${mistakes.length > 1 ? "s" : ""} in the schema`;
  throw new Error([heading, ...mistakes].join("\n"));
}
