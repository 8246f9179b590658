// One mutation through graphql-js, with and without the directive. Arguments: the contender, the Redis URL
// and the database's.
import { execute, type GraphQLSchema, parse } from "graphql";
import { type DedupeOptions, memoryStore } from "graphql-dedupe";
import { redisStore } from "graphql-dedupe/redis";
import { pgLedger } from "graphql-dedupe/sql";
import { Redis } from "ioredis";
import { dedupeWith, type Resolver, schemaOf } from "./guarded.js";
import { takeTurns } from "./loop.js";
import { IDEMPOTENT, insert, type Payment, poolOn, sdlWith } from "./payment.js";

export type Contender = keyof typeof CONTENDERS;

const [contender, redisUrl, databaseUrl] = process.argv.slice(2) as [Contender, string, string];
const pool = poolOn(databaseUrl);
const ledger = pgLedger(pool);
const document = parse("mutation ($key: String!) { write(key: $key, cents: 900) }");

const echo: Resolver<Payment> = async ({ key, cents }) => ({ id: 1, key, cents });
const insertOnce: Resolver<Payment> = (payment, info) => ledger.once(info, (tx) => insert(tx, payment));

const plain = (resolver: Resolver<Payment>): GraphQLSchema => schemaOf(sdlWith(""), undefined, resolver);
const guarded = (options: DedupeOptions, resolver: Resolver<Payment>): GraphQLSchema =>
  schemaOf(sdlWith(IDEMPOTENT), dedupeWith(options), resolver);

/** Room for every record of a long run, since a full store refuses calls. */
const inMemory = (): DedupeOptions["store"] => memoryStore({ maxBytes: 2 ** 31 });

const CONTENDERS = {
  "no work": () => plain(echo),
  "dedupe in memory": () => guarded({ store: inMemory() }, echo),
  "dedupe on Redis": () => guarded({ store: redisStore(new Redis(redisUrl)) }, echo),
  "one insert": () => plain((payment) => insert(pool, payment)),
  "dedupe in memory, with the ledger": () => guarded({ store: inMemory(), ledger }, insertOnce),
  "dedupe on Redis, with the ledger": () =>
    guarded({ store: redisStore(new Redis(redisUrl)), ledger }, insertOnce),
};

const schema = CONTENDERS[contender]();
takeTurns(async (n) => {
  const { errors } = await execute({ schema, document, variableValues: { key: `${process.pid} ${n}` } });
  if (errors) throw errors[0];
});
