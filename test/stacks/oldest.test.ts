// Runs only in the project `oldest`, whose other files would pass just as well on the usual versions.
import { createRequire } from "node:module";
import { makeExecutableSchema } from "@graphql-tools/schema";
import { GraphQLSchema, version } from "graphql";
import { Redis } from "ioredis";
import { expect, test } from "vitest";

const require = createRequire(import.meta.url);

test("the tests and their tools load graphql 16.6.0 and ioredis 5.2.0", () => {
  expect(version).toBe("16.6.0");
  expect(makeExecutableSchema({ typeDefs: "type Query { ok: Int }" })).toBeInstanceOf(GraphQLSchema);
  expect(Redis).toBe(require("ioredis-5.2").default);
  expect(require("ioredis-5.2/package.json").version).toBe("5.2.0");
});
