import { stitchSchemas } from "@graphql-tools/stitch";
import { buildSchema, execute, graphql } from "graphql";
import { expect, onTestFinished, test } from "vitest";
import { createDedupe, memoryStore } from "../../src/dedupe/index.js";

test("apply on a gateway does not guard again what a subschema guards", async () => {
  const dedupe = createDedupe({ store: memoryStore(), onEvent() {} });
  onTestFinished(() => dedupe.close());
  const sdl = "type Query { ok: Int }  type Mutation { add: Int @dedupe(keys: []) }";
  const subschema = dedupe.apply(buildSchema(dedupe.typeDefs + sdl));
  const executor = ({ document }) =>
    execute({ schema: subschema, document, rootValue: { add: () => 7 }, contextValue: {} });
  const schema = dedupe.apply(stitchSchemas({ subschemas: [{ schema: subschema, executor }] }));
  const add = () => graphql({ schema, source: "mutation { add }", contextValue: {} });
  expect(await add()).toEqual({ data: { add: 7 } });
  expect((await add()).errors[0].extensions.code).toBe("DUPLICATE");
});
