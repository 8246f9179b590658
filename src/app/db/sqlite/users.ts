import { and, count, eq, gt, sql } from "drizzle-orm";
import type { BetterSQLite3Database } from "drizzle-orm/better-sqlite3";
import type { UserRepository } from "../repository.js";
import { retryWhileBusy } from "./busy.js";
import { isAmong } from "./id-list.js";
import { users } from "./tables.js";

export function sqliteUsers(db: BetterSQLite3Database): UserRepository {
  const uniqueIndexes = sql`
    select json_group_array(part.name order by part.seqno) as columns
    from pragma_index_list('users') as list, pragma_index_info(list.name) as part
    where list."unique" group by list.name order by list.name`;
  return {
    // `all`, since `get` stops at the first row, and would miss an error in the commit behind it.
    insert: (user) =>
      retryWhileBusy(() => db.insert(users).values(user).onConflictDoNothing().returning().all()[0]),
    hasMatch(user, columns) {
      const equal = and(...columns.map((column) => eq(users[column], user[column])));
      return retryWhileBusy(() => db.select({ id: users.id }).from(users).where(equal).get() !== undefined);
    },
    uniqueIndexes: () =>
      retryWhileBusy(() =>
        db.all<{ columns: string }>(uniqueIndexes).map(({ columns }) => JSON.parse(columns)),
      ),
    byIds: (ids) => retryWhileBusy(() => db.select().from(users).where(isAmong(users.id, ids)).all()),
    list: ({ afterId, limit }) =>
      retryWhileBusy(() =>
        db.select().from(users).where(gt(users.id, afterId)).orderBy(users.id).limit(limit).all(),
      ),
    count: () => retryWhileBusy(() => db.select({ count: count() }).from(users).get()?.count ?? 0),
  };
}
