// A resolver's own error is a failure, whatever its path. Gateways' errors are in test/stacks/stitching.test.ts.
import { GraphQLError } from "graphql";
import { expect, test } from "vitest";
import { guarded } from "./harness.js";

const SDL = `type Mutation { signUp(email: String): Json @dedupe(keys: ["email"]) }`;
const SIGN_UP = 'signUp(email: "ann")';
const path = ["answer", "email"];
const validation = () => Object.assign(new Error("Invalid"), { path, extensions: {} });
const located = () => new GraphQLError("Invalid", { path });

test.each([
  ["throws a validation error", () => Promise.reject(validation())],
  ["throws a GraphQLError", () => Promise.reject(located())],
  ["throws a list of errors", () => Promise.reject(new AggregateError([located()], "Invalid"))],
  ["returns a validation error", validation],
])("a resolver that %s with a path inside its result has failed", async (_name, resolve) => {
  const { call } = guarded(SDL);
  expect([await call(SIGN_UP, { resolve }), await call(SIGN_UP)]).toEqual(["Invalid", 2]);
});

test("a returned GraphQLError with a path inside the result means that the write was done", async () => {
  const { call } = guarded(SDL);
  expect([await call(SIGN_UP, { resolve: located }), await call(SIGN_UP)]).toEqual(["Invalid", "DUPLICATE"]);
});
