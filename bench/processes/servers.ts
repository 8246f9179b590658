// The servers that ours is held against. Arguments: the contender, a port, the Redis URL and the database's.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { ApolloServer } from "@apollo/server";
import { ApolloServerPluginCacheControlDisabled } from "@apollo/server/plugin/disabled";
import { startStandaloneServer } from "@apollo/server/standalone";
import fastifyApollo from "@as-integrations/fastify";
import { fastify } from "fastify";
import { Redis } from "ioredis";
import Redlock from "redlock";
import { answer } from "./answer.js";
import { type Input, openPostgres, openSqlite } from "./check-then-insert.js";

const HOST = "127.0.0.1";
const [contender, port, redisUrl, databaseUrl] = process.argv.slice(2) as [
  "by hand" | "by hand, pooled" | "empty",
  string,
  string,
  string,
];

function apolloWith(createOrder: (input: Input) => unknown): ApolloServer {
  return new ApolloServer({
    typeDefs: ["directive.graphql", "schema.graphql"].map((file) => readFileSync(file, "utf8")),
    resolvers: { Mutation: { createOrder: (_: unknown, { input }: { input: Input }) => createOrder(input) } },
    plugins: [ApolloServerPluginCacheControlDisabled()],
  });
}

if (contender === "empty") {
  const apollo = apolloWith(() => ({ id: 1, totalCents: 0 }));
  await apollo.start();
  await fastify()
    .register(fastifyApollo(apollo))
    .listen({ host: HOST, port: Number(port) });
} else {
  const place = databaseUrl.startsWith("postgres://")
    ? await openPostgres(databaseUrl, { pooled: contender === "by hand, pooled" })
    : openSqlite(databaseUrl);
  const redlock = new Redlock([new Redis(redisUrl)]);
  const apollo = apolloWith(async (input) => {
    const request = createHash("sha256").update(JSON.stringify(input)).digest("base64url");
    const lock = await redlock.acquire([`order:${request}`], 5000);
    try {
      return await place(request, input);
    } finally {
      await lock.release();
    }
  });
  await startStandaloneServer(apollo, { listen: { host: HOST, port: Number(port) } });
}
answer(async () => ({}));
