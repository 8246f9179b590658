// load.ts puts this in place of the library's read-rules.ts. Every schedule starts new servers, and reading the
// same directives again for each would take a sixth of the time.
import type { GraphQLSchema } from "graphql";
import { readRules as readAfresh } from "../../../src/dedupe/schema/read-rules.js";
import type { Rule } from "../../../src/dedupe/schema/rules.js";

const known = new Map<GraphQLSchema, Rule[]>();

export const readRules: typeof readAfresh = (schema, settings) => {
  const rules = known.get(schema) ?? readAfresh(schema, settings);
  known.set(schema, rules);
  return rules;
};
