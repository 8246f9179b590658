import { addResolversToSchema, makeExecutableSchema } from "@graphql-tools/schema";
import {
  assertValidSchema,
  type DocumentNode,
  GraphQLError,
  type GraphQLSchema,
  parse,
  visit,
} from "graphql";
import type { Dedupe } from "../dedupe/index.js";
import type { Database } from "./db/repository.js";
import { type Declarations, declarationsIn } from "./graphql/declarations.js";
import { createLoaders } from "./graphql/loaders.js";
import { withInputChecks, withOwnOutages } from "./graphql/mutations.js";
import type { Logger } from "./log.js";
import { ORDER_INPUT_CHECKS, orderResolvers } from "./orders/resolvers.js";
import type { Settings } from "./settings.js";
import { readTextFile } from "./text-file.js";
import { USER_INPUT_CHECKS, userResolvers } from "./users/resolvers.js";
import { disagreements, uniqueKeys } from "./users/unique-keys.js";

interface Services {
  readonly dedupe: Dedupe;
  readonly database: Database;
  readonly log: Logger;
}

/** Runs a step, and puts the file's name, and the line if it is known, before any complaint. */
function withFileLocation<T>(path: string, step: () => T): T {
  try {
    return step();
  } catch (error) {
    const [at] = (error instanceof GraphQLError && error.locations) || [];
    throw new Error(`${path}${at ? `:${at.line}:${at.column}` : ""}: ${(error as Error).message}`);
  }
}

export function readSchemaFile(path: string): DocumentNode {
  const sdl = readTextFile(path);
  return withFileLocation(path, () => parse(sdl));
}

export function usesDedupe(document: DocumentNode): boolean {
  let found = false;
  visit(document, {
    Directive({ name }) {
      found ||= name.value === "dedupe";
    },
  });
  return found;
}

/** The executable schema of an SDL file, with its directives applied. */
export async function loadSchema(
  document: DocumentNode,
  { SCHEMA_PATH: path, HIDE_DIRECTIVE: hideDefinition }: Settings,
  { dedupe, database, log }: Services,
): Promise<{ schema: GraphQLSchema; declarations: Declarations }> {
  const bare = withFileLocation(path, () => makeExecutableSchema({ typeDefs: [dedupe.typeDefs, document] }));
  const declarations = declarationsIn(bare);
  const userRule = declarations.get("Mutation.createUser");
  const indexes = await database.users.uniqueIndexes();
  const loaders = createLoaders(database);

  const schema = withFileLocation(path, () => {
    assertValidSchema(bare);
    const resolvers = [
      userResolvers(database.users, loaders, {
        guarded: userRule !== undefined,
        keys: uniqueKeys(indexes, userRule),
      }),
      orderResolvers(database.orders, loaders, { guarded: declarations.has("Mutation.createOrder") }),
    ];
    const resolved = resolvers.reduce(
      (sofar, part) => addResolversToSchema({ schema: sofar, resolvers: part }),
      bare,
    );
    const guarded = dedupe.apply(withOwnOutages(resolved, database), { hideDefinition });
    return withInputChecks(guarded, { ...USER_INPUT_CHECKS, ...ORDER_INPUT_CHECKS });
  });
  for (const disagreement of disagreements(indexes, userRule)) {
    log.warn({ field: "Mutation.createUser", code: "KEYS_AND_INDEXES_DISAGREE" }, disagreement);
  }
  return { schema, declarations };
}
