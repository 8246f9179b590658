import { and, eq, gt, sql } from "drizzle-orm";
import type { NodePgDatabase } from "drizzle-orm/node-postgres";
import type { UserRepository } from "../repository.js";
import { isAmong } from "./id-list.js";
import { users } from "./tables.js";

export function postgresUsers(db: NodePgDatabase): UserRepository {
  const uniqueIndexes = sql`
    select array(select pg_get_indexdef(indexrelid, part, true) from generate_series(1, indnkeyatts) as part) as columns
    from pg_index where indrelid = 'users'::regclass and indisunique and not indisprimary
    order by indexrelid::regclass::text`;
  return {
    insert: async (user) => (await db.insert(users).values(user).onConflictDoNothing().returning())[0],
    hasMatch: async (user, columns) =>
      (await db.$count(users, and(...columns.map((column) => eq(users[column], user[column]))))) > 0,
    uniqueIndexes: async () =>
      (await db.execute<{ columns: string[] }>(uniqueIndexes)).rows.map(({ columns }) => columns),
    byIds: (ids) => db.select().from(users).where(isAmong(users.id, ids)).execute(),
    list: ({ afterId, limit }) =>
      db.select().from(users).where(gt(users.id, afterId)).orderBy(users.id).limit(limit).execute(),
    count: async () => db.$count(users),
  };
}
