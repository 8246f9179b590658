// Executors that do a field's work outside its resolver, where no guard can stop it.

import { composeServices } from "@apollo/composition";
import { ApolloGateway, LocalGraphQLDataSource } from "@apollo/gateway";
import { buildSubgraphSchema } from "@apollo/subgraph";
import { filterInternalFieldsAndTypes, getStitchedSchemaFromSupergraphSdl } from "@graphql-tools/federation";
import { wrapSchema } from "@graphql-tools/wrap";
import { buildSchema, graphql, parse } from "graphql";
import { expect, onTestFinished, test, vi } from "vitest";
import { createDedupe, memoryStore } from "../../../src/dedupe/index.js";

// All that Grafast needs of Node 22.
Promise.withResolvers ??= () => {
  const settlers = {};
  const promise = new Promise((resolve, reject) => Object.assign(settlers, { resolve, reject }));
  return { promise, ...settlers };
};
const { execute, makeGrafastSchema, sideEffect } = await import("grafast");

const SDL = "type Query { ok: Int } type Mutation { add(n: Int): Int }";

function newDedupe() {
  const warnings = [];
  const dedupe = createDedupe({
    store: memoryStore(),
    rules: { "Mutation.add": { keys: ["n"] } },
    onEvent: (event) => event.type === "warning" && warnings.push(event),
  });
  onTestFinished(() => dedupe.close());
  return { dedupe, warnings };
}

function planned() {
  const rows = [];
  const add = (_root, args) => sideEffect(args.getRaw("n"), (n) => rows.push(n));
  return { rows, schema: makeGrafastSchema({ typeDefs: SDL, objects: { Mutation: { plans: { add } } } }) };
}

async function twentyCalls(schema) {
  const calls = Array.from({ length: 20 }, () => graphql({ schema, source: "mutation { add(n: 1) }" }));
  return (await Promise.all(calls)).filter(({ errors }) => !errors).length;
}

test("apply refuses a field with a Grafast plan, with or without a resolver, and check warns", () => {
  const { dedupe, warnings } = newDedupe();
  const { schema } = planned();
  expect(() => dedupe.apply(schema)).toThrow(/Mutation.add: it has a Grafast plan.*wrapSchema/);
  schema.getMutationType().getFields().add.resolve = (value) => value;
  expect(() => dedupe.apply(schema)).toThrow("Grafast plan");
  dedupe.check(schema);
  expect(warnings).toMatchObject([{ code: "FIELD_NOT_GUARDED", field: "Mutation.add" }]);
});

test("the remedy works: behind wrapSchema, 20 equal calls run a Grafast plan once", async () => {
  const { dedupe, warnings } = newDedupe();
  const { schema, rows } = planned();
  const executor = ({ document, variables }) => execute({ schema, document, variableValues: variables });
  expect(await twentyCalls(dedupe.apply(wrapSchema({ schema, executor })))).toBe(1);
  expect(rows).toEqual([1]);
  expect(warnings.map(({ code }) => code)).toEqual(["GUARDS_A_GATEWAY"]);
});

function federated() {
  const typeDefs = parse(SDL);
  const add = vi.fn(() => 1);
  const subgraph = buildSubgraphSchema({ typeDefs, resolvers: { Mutation: { add } } });
  const { supergraphSdl } = composeServices([{ name: "sums", url: "unused", typeDefs }]);
  return { add, subgraph, supergraphSdl };
}

test("apply refuses the schema of Apollo's gateway, and names the subgraph", async () => {
  // Otherwise the gateway probes for cloud metadata, and reports to Apollo.
  vi.stubEnv("APOLLO_TELEMETRY_DISABLED", "true");
  onTestFinished(() => void vi.unstubAllEnvs());
  const { subgraph, supergraphSdl } = federated();
  const gateway = new ApolloGateway({
    supergraphSdl,
    buildService: () => new LocalGraphQLDataSource(subgraph),
  });
  const { schema } = await gateway.load();
  onTestFinished(() => gateway.stop());
  expect(() => newDedupe().dedupe.apply(schema)).toThrow(/federation gateway.*in the subgraph/);
});

test("apply refuses a supergraph that has no resolvers, as Hive's query planner serves it, and so does check", () => {
  const schema = filterInternalFieldsAndTypes(buildSchema(federated().supergraphSdl));
  const { dedupe } = newDedupe();
  for (const via of ["apply", "check"])
    expect(() => dedupe[via](schema)).toThrow(/Mutation.add: .*federation gateway.*in the subgraph/);
});

test("a stitched supergraph is guarded, with the warning that another executor would pass the guard by", async () => {
  const { add, subgraph, supergraphSdl } = federated();
  const schema = getStitchedSchemaFromSupergraphSdl({
    supergraphSdl,
    onSubschemaConfig(config) {
      config.executor = ({ document, variables }) =>
        execute({ schema: subgraph, document, variableValues: variables });
    },
  });
  const { dedupe, warnings } = newDedupe();
  expect(await twentyCalls(dedupe.apply(schema))).toBe(1);
  expect(add).toHaveBeenCalledOnce();
  expect(warnings).toMatchObject([
    { code: "GUARDS_A_GATEWAY", message: expect.stringContaining("executor of its own") },
  ]);
});
