// A federated subgraph. `hideDefinition` keeps the directive out of the composed API.
import { buildSubgraphSchema } from "@apollo/subgraph";
import { createDedupe } from "@graphql-dedupe/core";
import { parse } from "graphql";
import { authorize, options } from "./orders.js";
import { resolvers, sdl } from "./schema.js";

const federation = `
  extend schema @link(url: "https://specs.apollo.dev/federation/v2.5", import: ["@key"])
  extend type Order @key(fields: "id", resolvable: false)`;

export const dedupe = createDedupe({ ...options, authorize });
const subgraph = buildSubgraphSchema({ typeDefs: parse(dedupe.typeDefs + sdl + federation), resolvers });
export const schema = dedupe.apply(subgraph, { hideDefinition: true });
