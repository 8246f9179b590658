// Runs a section's code as it stands, and gives it the surroundings that the manual takes for granted.
import { join } from "node:path";
import { makeExecutableSchema } from "@graphql-tools/schema";
import Database from "better-sqlite3";
import { generateSQLiteDrizzleJson, generateSQLiteMigration } from "drizzle-kit/api";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { type GraphQLSchema, graphql } from "graphql";
import { onTestFinished } from "vitest";
import { sqliteDedupeClaims, sqliteLedger } from "../../dist/dedupe/drizzle.js";
import { createDedupe, memoryStore } from "../../dist/dedupe/index.js";
import { projectWith } from "../hosts/project.js";
import { codeOf, type Section } from "./markdown.js";

export interface Example {
  /** The section's GraphQL blocks. */
  sdl: string;
  /** Runs its JavaScript as a module that sees `sdl` and `given`, and returns its top-level names. */
  run(given?: object): Promise<Record<string, never>>;
}

/** By section id. */
export type Cases = Record<string, (example: Example) => Promise<void>>;

export function exampleOf(section: Section): Example {
  const sdl = codeOf(section, "graphql").join("\n");
  const code = codeOf(section, "js", "ts").join("\n");
  const declared = [...code.matchAll(/^(?:const|(?:async )?function) (\w+)/gm)].map(([, name]) => name);
  return {
    sdl,
    async run(given = {}) {
      const names = Object.keys({ sdl, ...given }).filter((name) => !declared.includes(name));
      const module = `const { ${names} } = globalThis.givenToExample;\n${code}\nexport { ${declared} };`;
      Object.assign(globalThis, { givenToExample: { sdl, ...given } });
      return import(join(projectWith({ "example.ts": module }), "example.ts"));
    },
  };
}

const TABLES = {
  accounts: sqliteTable("accounts", {
    id: integer().primaryKey(),
    email: text().notNull(),
    emailKey: text().notNull().unique(),
  }),
  orders: sqliteTable("orders", { id: integer().primaryKey(), sku: text(), quantity: integer() }),
  jobs: sqliteTable("jobs", { name: text(), orderId: integer() }),
  bookings: sqliteTable("bookings", {
    id: integer().primaryKey(),
    showId: text(),
    seatIds: text({ mode: "json" }),
  }),
};

export async function database() {
  const db = drizzle(new Database(":memory:"));
  const snapshots = [{}, { ...TABLES, sqliteDedupeClaims }].map((tables) =>
    generateSQLiteDrizzleJson(tables),
  );
  for (const statement of await generateSQLiteMigration(await snapshots[0], await snapshots[1]))
    db.run(statement);
  return { db, ledger: sqliteLedger(db), ...TABLES };
}

/** Each has a store of its own, so between two of them only a database guard holds. */
export function newDedupe(options: object = {}) {
  const dedupe = createDedupe({ authorize: false, store: memoryStore(), caller: () => "ada", ...options });
  onTestFinished(() => dedupe.close());
  return dedupe;
}

export function executable(typeDefs: string[], Mutation: object): GraphQLSchema {
  return makeExecutableSchema({
    typeDefs: [...typeDefs, "type Query { ok: Boolean }"],
    resolvers: { Mutation },
  });
}

/** A function that runs one mutation field, and gives its value, or its error's code or else message. */
export function callerOf(schema: GraphQLSchema) {
  return async (field: string, contextValue: object = { userId: "ada" }): Promise<unknown> => {
    const { data, errors } = await graphql({ schema, source: `mutation { value: ${field} }`, contextValue });
    return errors ? (errors[0].extensions.code ?? errors[0].message) : data?.value;
  };
}

export function serve(sdl: string, Mutation: object, dedupe = newDedupe()) {
  return callerOf(dedupe.apply(executable([dedupe.typeDefs, sdl], Mutation)));
}
