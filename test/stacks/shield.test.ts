// The manual's limit on graphql-shield, which by default replaces every error that it did not make.
import { createRequire } from "node:module";
import { graphql } from "graphql";
import { expect, test } from "vitest";
import { guarded } from "../library/harness.js";

// graphql-shield's ESM build imports `util.isUndefined`, which Node 24 does not have. Its CommonJS build
// works only with the same build of graphql-middleware.
const require = createRequire(import.meta.url);
const { allow, shield } = require("graphql-shield");
const { applyMiddleware } = require("graphql-middleware");

test.each([
  [false, undefined],
  [true, "DUPLICATE"],
])("with allowExternalErrors: %s, a duplicate's code is %s", async (allowExternalErrors, code) => {
  const { schema: inner, runs } = guarded("type Mutation { buy: Int @dedupe }");
  const schema = applyMiddleware(inner, shield({ Mutation: { buy: allow } }, { allowExternalErrors }));
  const buy = () => graphql({ schema, source: "mutation { buy }", contextValue: { caller: "ann" } });
  await buy();
  expect((await buy()).errors[0].extensions.code).toBe(code);
  expect(runs).toHaveLength(1);
});
