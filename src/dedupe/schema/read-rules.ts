import { type GraphQLSchema, isInterfaceType, isObjectType } from "graphql";
import type { Settings } from "../settings.js";
import { declarationOf, usesOn } from "./declaration.js";
import { linkRules } from "./groups.js";
import { Mistakes } from "./mistakes.js";
import { placementCheck } from "./placement.js";
import { type Rule, ruleOf } from "./rules.js";

function whyCallerIsNeeded(rule: Rule): string {
  if (!rule.perCaller) return "it can replay results";
  return rule.entries ? "its scope is CALLER" : "without keys its scope is CALLER";
}

/** The rules of all fields that carry the directive. Throws all their mistakes in one error. */
export function readRules(schema: GraphQLSchema, settings: Pick<Settings, "caller">): Rule[] {
  const mistakes = new Mistakes();
  const misplacementOf = placementCheck(schema);
  const rules: Rule[] = [];
  for (const type of Object.values(schema.getTypeMap())) {
    if (!isObjectType(type) && !isInterfaceType(type)) continue;
    for (const field of Object.values(type.getFields())) {
      const [written, ...repeats] = usesOn(field);
      if (!written) continue;
      const name = `${type.name}.${field.name}`;
      const complain = mistakes.about(name);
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
  const linked = linkRules(rules, mistakes);
  mistakes.throwIfAny();
  return linked;
}
