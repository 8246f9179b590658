import { hash } from "node:crypto";
import { looseText } from "../../dedupe/index.js";
import type { NewUser } from "../db/repository.js";
import type { Declaration } from "../graphql/declarations.js";

/** One unique index on the users table, in createUser's terms. */
export interface UniqueKey {
  /** As in `extensions.key`. */
  readonly paths: readonly string[];
  readonly columns: readonly (keyof NewUser)[];
}

type Index = readonly string[];

/** Hashed, since NFKC can make a name longer than PostgreSQL can index. */
export function nameKeyOf(name: string): string {
  return hash("sha256", looseText(name), "base64url");
}

const pathsOf = (index: Index): string[] => index.map((column) => (column === "name_key" ? "name" : column));

const covers = (index: Index, key: readonly string[]): boolean =>
  pathsOf(index).sort().join() === key.toSorted().join();

const isOnArguments = (index: Index): boolean =>
  pathsOf(index).every((path) => ["name", "age", "sex"].includes(path));

/** Ordered and spelled like the directive's keys, so that the store and the database name the same one. */
export function uniqueKeys(indexes: readonly Index[], rule: Declaration | undefined): UniqueKey[] {
  const declared = rule?.keys ?? [];
  return indexes
    .filter(isOnArguments)
    .map((index) => {
      const position = declared.findIndex((key) => covers(index, key));
      return {
        rank: position < 0 ? declared.length : position,
        paths: declared[position] ?? pathsOf(index),
        columns: index.map((column) => (column === "name_key" ? "nameKey" : column) as keyof NewUser),
      };
    })
    .sort((a, b) => a.rank - b.rank);
}

/** Where the directive and the indexes would give different answers, in words. */
export function disagreements(indexes: readonly Index[], rule: Declaration | undefined): string[] {
  const declared = rule?.keys ?? [];
  const unindexed = declared
    .filter((key) => !indexes.some((index) => covers(index, key)))
    .map((key) => `createUser's key "${key.join()}" has no unique index, so only the lock store guards it.`);
  const aboutIndexes = indexes.flatMap((index) => {
    const subject = `The unique index on users (${index.join(", ")})`;
    if (!declared.some((key) => covers(index, key))) {
      return `${subject} is not among createUser's keys, and still refuses duplicates.`;
    }
    if (!index.includes(rule?.loose ? "name" : "name_key")) return [];
    return `${subject} compares names ${rule?.loose ? "exactly" : "loosely"}, and createUser's match does not.`;
  });
  return [...unindexed, ...aboutIndexes];
}
