import Fastify from "fastify";
import mercurius from "mercurius";
import { expect, onTestFinished, test } from "vitest";
import { idempotentFetch } from "../../src/dedupe/client.js";

test("the client does not retry a resolver's error that Mercurius sends under HTTP 500", async () => {
  let runs = 0;
  function order() {
    runs++;
    throw new mercurius.ErrorWithProps("The mail server is down.", {}, 500);
  }
  const app = Fastify().register(mercurius, {
    schema: "type Query { ok: Boolean }  type Mutation { order(sku: String): ID! }",
    resolvers: { Mutation: { order } },
  });
  onTestFinished(() => app.close());
  const origin = await app.listen({ host: "127.0.0.1", port: 0 });

  const query = "mutation Order($sku: String) { order(sku: $sku) }";
  const response = await idempotentFetch({ operations: ["Order"], user: () => "ada" })(`${origin}/graphql`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ query, variables: { sku: "tea" } }),
  });
  expect([response.status, runs]).toEqual([500, 1]);
});
