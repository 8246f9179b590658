import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { drizzle as onSqlite } from "drizzle-orm/better-sqlite3";
import { migrate as migrateSqlite } from "drizzle-orm/better-sqlite3/migrator";
import { drizzle as onPostgres } from "drizzle-orm/node-postgres";
import { migrate as migratePostgres } from "drizzle-orm/node-postgres/migrator";
import { describe, expect, test } from "vitest";
import { ledgerSql } from "../../src/dedupe/sql.js";
import { newDatabase, readRows } from "../support/database.js";
import { startPgBouncer } from "../support/pgbouncer.js";
import { query } from "../support/postgres.js";
import { tempDir } from "../support/processes.js";
import { missing } from "../support/programs.js";
import { CREATE_ORDER, CREATE_USER, orderOf, readiness, startApp } from "./harness.js";

const DAY_MS = 86_400_000;

function folderWith(entries) {
  const folder = tempDir();
  mkdirSync(join(folder, "meta"));
  writeFileSync(join(folder, "meta/_journal.json"), JSON.stringify({ entries }));
  return folder;
}

describe.for(["sqlite", "postgres"] as const)("on %s", (dialect) => {
  const it = test.skipIf(dialect === "postgres" && missing("postgres"));
  const [initial] = JSON.parse(readFileSync(`drizzle/${dialect}/meta/_journal.json`, "utf8")).entries;
  const drizzleJournal = `${dialect === "postgres" ? "drizzle." : ""}__drizzle_migrations`;

  async function runDrizzle(url, migrationsFolder) {
    if (dialect === "sqlite") {
      const client = new Sqlite(url);
      migrateSqlite(onSqlite(client), { migrationsFolder });
      client.close();
    } else {
      const db = onPostgres(url);
      await migratePostgres(db, { migrationsFolder }).finally(() => db.$client.end());
    }
  }

  /** What version 0.1 did at start: Drizzle's migrator, with its default journal, on 0000_initial. */
  async function migrateAsReleased(url) {
    const folder = folderWith([initial]);
    cpSync(`drizzle/${dialect}/0000_initial.sql`, join(folder, "0000_initial.sql"));
    await runDrizzle(url, folder);
  }

  /** The user's own migrations: one for each table, generated this many days after ours. */
  async function migrateTheirs(url, tables: Record<string, number>) {
    const entries = Object.entries(tables).map(([tag, days]) => ({
      tag,
      when: initial.when + days * DAY_MS,
    }));
    const folder = folderWith(entries);
    for (const { tag } of entries)
      writeFileSync(join(folder, `${tag}.sql`), `create table ${tag} (id integer)`);
    await runDrizzle(url, folder);
  }

  async function expectBothSidesWhole(url, theirTables) {
    const { graphql } = await startApp({ DATABASE_URL: url });
    expect((await graphql(CREATE_USER, { age: 1 })).errors).toBeUndefined();
    expect((await graphql(CREATE_ORDER, orderOf())).errors).toBeUndefined();
    for (const table of theirTables) expect(await readRows(url, `select * from ${table}`)).toEqual([]);
    expect(await readRows(url, `select hash from ${drizzleJournal}`)).toHaveLength(theirTables.length);
  }

  it("a database of version 0.1 keeps its rows, when several servers move its journal at once", async () => {
    const url = await newDatabase(dialect);
    await migrateAsReleased(url);
    const createdAt = dialect === "sqlite" ? "0" : "now()";
    await readRows(
      url,
      `insert into users (name, name_key, age, sex, created_at) values ('Old', 'old', 80, 'OTHER', ${createdAt}) returning id`,
    );
    const [first] = await Promise.all([1, 2, 3].map(() => startApp({ DATABASE_URL: url })));
    expect((await first.graphql("{ user(id: 1) { name } }")).data).toEqual({ user: { name: "Old" } });
    await expectBothSidesWhole(url, []);
  });

  it("moving the journal leaves the user's earlier and later migrations recorded", async () => {
    const url = await newDatabase(dialect);
    await migrateTheirs(url, { earlier: -2 });
    await migrateAsReleased(url);
    await migrateTheirs(url, { earlier: -2, later: 1 });
    await startApp({ DATABASE_URL: url });
    await migrateTheirs(url, { earlier: -2, later: 1, latest: 2 });
    await expectBothSidesWhole(url, ["earlier", "later", "latest"]);
  });

  it("after the move, the row of version 0.1 no longer hides a migration of the user's", async () => {
    const url = await newDatabase(dialect);
    await migrateTheirs(url, { earlier: -2 });
    await migrateAsReleased(url);
    await startApp({ DATABASE_URL: url });
    await migrateTheirs(url, { earlier: -2, pending: -1 });
    await expectBothSidesWhole(url, ["earlier", "pending"]);
  });

  async function databaseWith(statements) {
    const url = await newDatabase(dialect);
    if (dialect === "sqlite") new Sqlite(url).exec(statements.join(";")).close();
    else await query(url, statements.join(";"));
    return url;
  }

  it.for([
    ["all of ledgerSql", ledgerSql(dialect)],
    ["the ledger's table without its index", ledgerSql(dialect).slice(0, 1)],
  ])("the server starts on a database that has %s, and keeps its rows", async ([, statements]) => {
    const theirs = "insert into dedupe_claims (digest, fingerprint) values ('theirs', 'theirs')";
    const url = await databaseWith([...statements, theirs]);
    const [{ graphql }] = await Promise.all([1, 2].map(() => startApp({ DATABASE_URL: url })));
    await graphql(CREATE_USER);
    expect((await graphql(CREATE_ORDER, orderOf())).errors).toBeUndefined();
    const digests = await readRows(url, "select digest from dedupe_claims");
    expect(digests).toHaveLength(2);
    expect(digests).toContainEqual({ digest: "theirs" });
  });

  it("a table that has only the ledger's name stops the start", async () => {
    const url = await databaseWith(["create table dedupe_claims (digest text, sweep_at bigint)"]);
    await expect(startApp({ DATABASE_URL: url })).rejects.toThrow("dedupe_claims.fingerprint");
  });

  it("a later migration of the user's does not hide ours", async () => {
    const url = await newDatabase(dialect);
    await migrateTheirs(url, { later: 1 });
    await expectBothSidesWhole(url, ["later"]);
  });

  it("ours does not hide an earlier migration of the user's", async () => {
    const url = await newDatabase(dialect);
    await startApp({ DATABASE_URL: url });
    await migrateTheirs(url, { earlier: -1 });
    await expectBothSidesWhole(url, ["earlier"]);
  });
});

test.skipIf(missing("postgres", "pgbouncer"))(
  "behind PgBouncer in transaction mode, servers start together and later, and every order is made once",
  async () => {
    const direct = await newDatabase("postgres");
    const env = { DATABASE_URL: await startPgBouncer(direct) };
    const servers = [...(await Promise.all([startApp(env), startApp(env)])), await startApp(env)];
    expect(
      await query(
        env.DATABASE_URL,
        "select 1 from pg_locks join pg_database on database = oid where locktype = 'advisory' and datname = current_database()",
      ),
    ).toEqual([]);
    await servers[0].graphql(CREATE_USER);

    const answers = await Promise.all(
      Array.from({ length: 60 }, (_, index) =>
        servers[index % 3].graphql(CREATE_ORDER, { ...orderOf(), key: `${index % 20}` }),
      ),
    );
    expect(answers.flatMap(({ errors }) => errors ?? [])).toEqual([]);
    expect(await query(direct, "select id from orders")).toHaveLength(20);
    expect(await query(env.DATABASE_URL, "select name from pg_prepared_statements")).toEqual([]);
    expect((await readiness(servers[0])).status).toBe("ok");
  },
);
