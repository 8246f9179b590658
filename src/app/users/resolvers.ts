import { GraphQLError, type GraphQLResolveInfo } from "graphql";
import { claimOf } from "../../dedupe/index.js";
import type { UserRepository, UserRow } from "../db/repository.js";
import { chargedText, pagesFor } from "../graphql/answer-size.js";
import type { Loaders } from "../graphql/loaders.js";
import type { InputChecks } from "../graphql/mutations.js";
import { type PageSource, paginate } from "../graphql/pagination.js";
import type { MutationCreateUserArgs, Resolvers } from "../graphql/resolvers.generated.js";
import { checkLabel, checkRange, parseId } from "../graphql/values.js";
import { nameKeyOf, type UniqueKey } from "./unique-keys.js";

function checkUserInput({ name, age }: MutationCreateUserArgs): void {
  checkLabel("name", name);
  checkRange("age", age, 0, 150);
}

export const USER_INPUT_CHECKS: InputChecks = { createUser: checkUserInput };

/** For a createUser that has no directive, and so no claim to ask for the error. */
function unguardedDuplicate(paths: readonly string[]): GraphQLError {
  return new GraphQLError(`A user with the same ${paths.join(" and ")} already exists.`, {
    extensions: { code: "DUPLICATE", retryable: false, key: paths },
  });
}

export function userResolvers(
  users: UserRepository,
  loaders: Loaders,
  { guarded, keys }: { guarded: boolean; keys: readonly UniqueKey[] },
): Resolvers {
  const everyone: PageSource<UserRow> = {
    table: "users",
    list: (range) => users.list(range),
    count: () => loaders.total("users"),
  };

  async function createUser(
    { name, age, sex }: MutationCreateUserArgs,
    info: GraphQLResolveInfo,
  ): Promise<UserRow> {
    const user = { name, nameKey: nameKeyOf(name), age, sex, createdAt: new Date() };
    const created = await users.insert(user);
    if (created) return created;
    // Look up each key in turn: when several indexes are violated, the dialects differ in which they report.
    for (const { paths, columns } of keys) {
      if (await users.hasMatch(user, columns))
        throw guarded ? claimOf(info).duplicate(paths) : unguardedDuplicate(paths);
    }
    throw new Error("A user was refused by none of the unique indexes that were known at start.");
  }

  return {
    Mutation: { createUser: (_root, args, _context, info) => createUser(args, info) },
    Query: {
      user: async (_root, { id }, { reads }) => (await reads.run(() => loaders.user(parseId(id)))) ?? null,
      users: (_root, page, context, info) => paginate(page, pagesFor(everyone, context, info)),
    },
    User: {
      name: ({ name }, _args, context) => chargedText(name, context),
      createdAt: ({ createdAt }) => createdAt.toISOString(),
    },
  };
}
