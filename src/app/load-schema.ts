import { addResolversToSchema, makeExecutableSchema } from "@graphql-tools/schema";
import { MapperKind, mapSchema } from "@graphql-tools/utils";
import {
  assertValidSchema,
  type DocumentNode,
  defaultFieldResolver,
  GraphQLError,
  type GraphQLSchema,
  parse,
  visit,
} from "graphql";
import type { Dedupe } from "../dedupe/index.js";
import type { Database } from "./db/repository.js";
import { type Declarations, declarationsIn } from "./graphql/declarations.js";
import { createLoaders } from "./graphql/loaders.js";
import type { Logger } from "./log.js";
import { checkOrderInput } from "./orders/input.js";
import { orderResolvers } from "./orders/resolvers.js";
import type { Settings } from "./settings.js";
import { readTextFile } from "./text-file.js";
import { checkUserInput, userResolvers } from "./users/resolvers.js";
import { disagreements, uniqueKeys } from "./users/unique-keys.js";

const INPUT_CHECKS: Readonly<Record<string, (args: never) => void>> = {
  createUser: checkUserInput,
  createOrder: checkOrderInput,
};

interface Services {
  readonly dedupe: Dedupe;
  readonly database: Database;
  readonly log: Logger;
}

/** Checks a mutation's input before it takes its keys. */
function withInputChecks(guarded: GraphQLSchema): GraphQLSchema {
  return mapSchema(guarded, {
    [MapperKind.MUTATION_ROOT_FIELD]: ({ resolve = defaultFieldResolver, ...config }, name) => ({
      ...config,
      resolve(source, args, context, info) {
        INPUT_CHECKS[name]?.(args as never);
        return resolve(source, args, context, info);
      },
    }),
  });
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
      orderResolvers(database, loaders, { guarded: declarations.has("Mutation.createOrder") }),
    ];
    const resolved = resolvers.reduce(
      (sofar, part) => addResolversToSchema({ schema: sofar, resolvers: part }),
      bare,
    );
    return withInputChecks(dedupe.apply(resolved, { hideDefinition }));
  });
  for (const disagreement of disagreements(indexes, userRule)) {
    log.warn({ field: "Mutation.createUser", code: "KEYS_AND_INDEXES_DISAGREE" }, disagreement);
  }
  return { schema, declarations };
}
