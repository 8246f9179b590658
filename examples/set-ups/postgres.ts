// PostgreSQL with no Redis. It is the store, which keeps a duplicate from the resolver, and it has the ledger.
import { createDedupe } from "@graphql-dedupe/core";
import { pgLedger, postgresStore } from "@graphql-dedupe/core/sql";
import { makeExecutableSchema } from "@graphql-tools/schema";
import { Pool } from "pg";
import type { User } from "./users.js";

export const pool = new Pool({ connectionString: process.env.DATABASE_URL });
pool.on("error", (error) => console.error("An idle connection failed:", error.message));

const ledger = pgLedger(pool);
export const dedupe = createDedupe<{ user?: User }>({
  store: postgresStore(pool),
  ledger,
  caller: (context) => context.user?.id,
  authorize: false, // Anyone who is signed in may order, and the resolver checks nothing more.
});

const sdl = `
  type Query { ok: Boolean }
  type Mutation { createOrder(reference: String!, quantity: Int!): ID @dedupe(onDuplicate: REPLAY) }`;
const INSERT = "INSERT INTO orders (reference, quantity) VALUES ($1, $2) RETURNING id";

export const schema = dedupe.apply(
  makeExecutableSchema({
    typeDefs: [dedupe.typeDefs, sdl],
    resolvers: {
      Mutation: {
        createOrder: (_, { reference, quantity }, _context, info) =>
          ledger.once(info, async (client) => (await client.query(INSERT, [reference, quantity])).rows[0].id),
      },
    },
  }),
);
