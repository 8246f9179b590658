// The write that every contender on PostgreSQL makes, and the provider that some of them charge first.
import { deepStrictEqual } from "node:assert";
import type { DedupeOptions } from "graphql-dedupe";
import { redisStore } from "graphql-dedupe/redis";
import { Redis } from "ioredis";
import pg from "pg";
import { POOL_SIZE } from "../pool-size.js";
import { dedupeWith, guarded, type Resolver } from "./guarded.js";
import type { Call } from "./loop.js";

export interface Payment {
  /** The client's idempotency key. */
  readonly key: string;
  readonly cents: number;
}

export type Pay = (payment: Payment) => Promise<unknown>;

export const IDEMPOTENT = '@dedupe(onDuplicate: REPLAY, idempotencyKey: "key")';

export const sdlWith = (directive: string): string =>
  `type Mutation { write(key: String!, cents: Int!): Any ${directive} }`;

export const poolOn = (connectionString: string): pg.Pool =>
  new pg.Pool({ connectionString, max: POOL_SIZE });

/** Stands for a payment provider that answers at once. */
export const charge = async (idempotencyKey: string): Promise<string> => `charge ${idempotencyKey}`;

export async function insert(
  db: Pick<pg.Pool, "query">,
  { key, cents }: Payment,
  chargeId?: string,
): Promise<object> {
  const text = "insert into payments (key, cents, charge) values ($1, $2, $3) returning *";
  return (await db.query(text, [key, cents, chargeId])).rows[0];
}

/** The resolver behind the directive, with Redis as the store. */
export function withLedger(
  redisUrl: string,
  ledger: DedupeOptions["ledger"],
  resolver: Resolver<Payment>,
): Pay {
  return guarded(
    sdlWith(IDEMPOTENT),
    dedupeWith({ store: redisStore(new Redis(redisUrl)), ledger }),
    resolver,
  );
}

/** New payments, after a first one whose retry has shown that the contender is idempotent. */
export async function freshPayments(pay: Pay): Promise<Call> {
  const first = { key: "first", cents: 900 };
  deepStrictEqual(await pay(first), await pay(first));
  return (n) => pay({ key: `key ${n}`, cents: 900 });
}
