import Sqlite from "better-sqlite3";
import pg from "pg";
import { describe, expect, test, vi } from "vitest";
import { newSqlitePath } from "../support/database.js";
import { reservePort } from "../support/ports.js";
import { lockWaiters, query, startPostgres } from "../support/postgres.js";
import { missing } from "../support/programs.js";
import { startServer } from "../support/server.js";
import { until } from "../support/until.js";
import { CREATE_ORDER, CREATE_USER, codeOf, onEachDialect, orderOf, readiness, startApp } from "./harness.js";

const UNAVAILABLE = {
  message: "The database cannot answer right now. Try again shortly.",
  extensions: { code: "DATABASE_UNAVAILABLE", retryable: true, retryAfterMs: 1000 },
};

onEachDialect((newDatabase) => {
  test("an unexpected error shows no SQL, path or stack, and is logged without the arguments", async () => {
    const { DATABASE_URL } = await newDatabase();
    const server = await startServer({ DATABASE_URL });
    const sql = "alter table users rename to gone";
    if (DATABASE_URL.startsWith("postgres")) await query(DATABASE_URL, sql);
    else new Sqlite(DATABASE_URL).exec(sql).close();

    expect((await server.graphql(CREATE_USER, { name: "Private Name" })).errors).toEqual([
      {
        message: "Internal server error.",
        extensions: { code: "INTERNAL_SERVER_ERROR", retryable: false },
        locations: [{ line: 2, column: 3 }],
        path: ["createUser"],
      },
    ]);
    const { err } = await until(() => server.logs().find(({ msg }) => msg === "internal error"));
    expect(err.message).toContain("users");
    expect(server.output()).not.toMatch(/private/i);
  });
});

describe("SQLite", () => {
  test("an acknowledged write is on disk", async () => {
    const pragma = vi.spyOn(Sqlite.prototype, "pragma");
    await startApp();
    const [connection] = pragma.mock.contexts;
    pragma.mockRestore();
    expect(connection.pragma("journal_mode", { simple: true })).toBe("wal");
    expect(connection.pragma("synchronous", { simple: true })).toBe(2);
  });

  test("while another process holds the file, reads go on and a write gives up with a retryable error", async () => {
    const DATABASE_URL = newSqlitePath();
    const { graphql, app } = await startApp({ DATABASE_URL });
    const insert = vi.spyOn(app.database.users, "insert");
    const writer = new Sqlite(DATABASE_URL).exec("begin immediate");
    const write = graphql(CREATE_USER);
    await until(() => insert.mock.calls.length > 0);
    expect((await Promise.race([write, graphql("{ users { totalCount } }")])).data).toEqual({
      users: { totalCount: 0 },
    });
    expect((await write).errors).toMatchObject([UNAVAILABLE]);
    writer.close();
    expect((await graphql(CREATE_USER)).errors).toBeUndefined();
  });
});

describe.skipIf(missing("postgres"))("PostgreSQL", () => {
  test("a restart is survived, with a masked and retryable error meanwhile", async () => {
    const postgres = await startPostgres();
    const DATABASE_URL = await postgres.createDatabase();
    const server = await startServer({ DATABASE_URL });
    await server.graphql(CREATE_USER);

    // When the database goes, one connection is inside an order's transaction, and another is idle.
    const blocker = new pg.Client(DATABASE_URL).on("error", () => {});
    await blocker.connect();
    await blocker.query("begin; lock table orders");
    const interrupted = server.graphql(CREATE_ORDER, orderOf());
    await lockWaiters(DATABASE_URL, 1);
    await server.graphql("{ users { totalCount } }");
    await query(DATABASE_URL, "select pg_terminate_backend(pid) from pg_locks where not granted");
    await postgres.stop();

    const meanwhile = [
      await interrupted,
      await server.graphql(CREATE_ORDER, orderOf()),
      await server.graphql(CREATE_USER, { age: 1 }),
      await server.graphql("{ user(id: 1) { id } }"),
    ];
    for (const { errors } of meanwhile) expect(errors).toMatchObject([UNAVAILABLE]);
    expect(await readiness(server)).toEqual({
      http: 503,
      status: "unavailable",
      database: "down",
      store: "up",
    });
    expect((await fetch(`${server.origin}/healthz`)).status).toBe(200);

    await postgres.restart();
    expect(codeOf(await server.graphql(CREATE_ORDER, orderOf()))).toBeUndefined();
    expect(await query(DATABASE_URL, "select total_cents from orders")).toEqual([{ total_cents: 900 }]);
    await until(async () => (await readiness(server)).status === "ok");
    await postgres.stop();
  });

  test("a database that cannot be reached at start is named, without its password", async () => {
    const failure = await startServer({
      DATABASE_URL: `postgres://app:hunter2@127.0.0.1:${await reservePort()}/shop`,
    }).catch(String);
    expect(failure).toMatch(
      /exited with 1:\nCannot use the PostgreSQL database in DATABASE_URL: .*ECONNREFUSED/,
    );
    expect(failure).not.toContain("hunter2");
  });
});
