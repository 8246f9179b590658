// A connection of the test's own, which goes through no ORM and sees only what is committed.
import Database from "better-sqlite3";
import pg from "pg";
import { mysqlDriver } from "../support/mysql.js";
import type { Dialect } from "./stack.js";

export interface Observer {
  /** One statement, with `?` for each value. Gives its rows. */
  query(text: string, values?: unknown[]);
  close(): unknown;
}

export const observe: Record<Dialect, (url: string) => Promise<Observer>> = {
  async postgres(url) {
    const client = new pg.Client(url);
    await client.connect();
    return {
      async query(text, values) {
        let position = 0;
        const numbered = text.replaceAll("?", () => `$${++position}`);
        return (await client.query(numbered, values)).rows;
      },
      close: () => client.end(),
    };
  },

  async mysql(url) {
    const connection = await mysqlDriver().createConnection(url);
    return {
      query: async (text, values) => (await connection.query(text, values))[0],
      close: () => connection.end(),
    };
  },

  async sqlite(path) {
    const db = new Database(path);
    db.pragma("journal_mode = WAL");
    return {
      async query(text, values = []) {
        const statement = db.prepare(text);
        return statement.reader ? statement.all(values) : statement.run(values);
      },
      close: () => db.close(),
    };
  },
};
