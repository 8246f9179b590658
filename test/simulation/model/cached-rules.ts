// load.ts puts this in place of the library's read-rules.ts. Every schedule starts new servers, and reading the
// same directives again for each would take a sixth of the time.
import type { GraphQLSchema } from "graphql";
import { RuleReader as FreshReader, type Reading, type Via } from "../../../src/dedupe/schema/read-rules.js";

export * from "../../../src/dedupe/schema/read-rules.js";

const known = new Map<GraphQLSchema, Reading[]>();

export class RuleReader extends FreshReader {
  /** A simulated server has one schema. */
  override read([schema]: readonly GraphQLSchema[], via: Via): Reading[] {
    if (!known.has(schema)) known.set(schema, super.read([schema], via));
    return known.get(schema) as Reading[];
  }
}
