import { GraphQLSchema, versionInfo } from "graphql";
import { createSchema } from "graphql-yoga";
import { expect, test } from "vitest";

test("the tests and Yoga share one copy of graphql 17", () => {
  expect(versionInfo.major).toBe(17);
  expect(createSchema({ typeDefs: "type Query { ok: Int }" })).toBeInstanceOf(GraphQLSchema);
});
