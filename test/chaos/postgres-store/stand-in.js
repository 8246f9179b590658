// With no REDIS_URL the server asks for the memory store, and gets one in its own database.
import { postgresStore } from "graphql-dedupe/sql";
import pg from "pg";

export * from "graphql-dedupe";

export const memoryStore = () => postgresStore(new pg.Pool({ connectionString: process.env.DATABASE_URL }));
