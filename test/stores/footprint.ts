// Prints the Redis memory that calls leave behind, for docs/contributing/performance.md: npx tsx test/stores/footprint.ts
import { makeExecutableSchema } from "@graphql-tools/schema";
import { execute, parse } from "graphql";
import { createDedupe } from "../../src/dedupe/index.js";
import { redisStore } from "../../src/dedupe/redis.js";
import { REDIS_BUILDS } from "../support/programs.js";
import { type RedisServer, startRedis } from "../support/redis.js";

const CALLS = 20_000;
const AT_ONCE = 200;

const order = (id: number) => ({ id, userId: id, totalCents: 2599, note: null, createdAt: new Date() });
const CASES: Record<string, { rule: string; result?: (id: number) => unknown }> = {
  "one key": { rule: 'keys: ["id"], ttlMs: 3600000' },
  "one permanent key": { rule: 'keys: ["id"], permanent: true' },
  "one key, a five-field row": { rule: "ttlMs: 3600000, onDuplicate: REPLAY", result: order },
  "one key, 1,000 characters": {
    rule: "ttlMs: 3600000, onDuplicate: REPLAY",
    result: () => "x".repeat(1000),
  },
};

async function usedMemory(server: RedisServer): Promise<number> {
  return Number((await server.call("INFO", "memory")).match(/used_memory:(\d+)/)?.[1]);
}

async function bytesPerCall(server: RedisServer, { rule, result = () => true }: (typeof CASES)[string]) {
  const client = server.connect();
  const dedupe = createDedupe({
    authorize: false,
    store: redisStore(client, { timeoutMs: 10_000 }),
    caller: () => "caller",
  });
  const sdl = `scalar Any type Query { ok: Boolean } type Mutation { write(id: Int!): Any @dedupe(${rule}) }`;
  const resolvers = { Mutation: { write: (_: unknown, { id }: { id: number }) => result(id) } };
  const schema = dedupe.apply(makeExecutableSchema({ typeDefs: [dedupe.typeDefs, sdl], resolvers }));
  const document = parse("mutation ($id: Int!) { write(id: $id) }");
  const write = (id: number) => execute({ schema, document, variableValues: { id } });

  await write(-1);
  await server.flush();
  const before = await usedMemory(server);
  for (let first = 0; first < CALLS; first += AT_ONCE) {
    await Promise.all(Array.from({ length: AT_ONCE }, (_, index) => write(first + index)));
  }
  if ((await client.dbsize()) !== CALLS) throw new Error("Not every call left its key.");
  const after = await usedMemory(server);
  await dedupe.close();
  return Math.round((after - before) / CALLS);
}

const table: Record<string, Record<string, number>> = {};
for (const build of REDIS_BUILDS) {
  for (const [name, measured] of Object.entries(CASES)) {
    const server = await startRedis({ build });
    table[name] = { ...table[name], [build]: await bytesPerCall(server, measured) };
    await server.stop();
  }
}
console.table(table);
