// What a database's errors mean to the ledger, whichever driver or ORM has wrapped them.

export type ErrorKind =
  /** Another transaction has locked the row. */
  | "locked"
  /** A deadlock or a serialization failure. The transaction is rolled back, and may pass on a retry. */
  | "conflict"
  /** The whole database, or the pool, had no room or time for this transaction. */
  | "busy"
  /** The database is down, or the connection was lost. A COMMIT may or may not have taken effect. */
  | "unreachable"
  /** PostgreSQL refuses all statements after one that failed. */
  | "aborted"
  /** The callback sent a COMMIT or a ROLLBACK itself. */
  | "endedByCallback"
  | "missingTable"
  | "wrongDialect";

/** PostgreSQL's SQLSTATEs, SQLite's names, Prisma's P-codes and one of our own as strings; MySQL's as numbers. */
const CODES: Readonly<Partial<Record<ErrorKind, readonly (string | number)[]>>> = {
  locked: ["55P03", 1205, "ROW_SWEPT"],
  conflict: ["40001", "40P01", 1213, 1020, "P2034"],
  busy: ["SQLITE_BUSY", "SQLITE_BUSY_SNAPSHOT", "P2028"],
  aborted: ["25P02"],
  missingTable: ["42P01", 1146],
  wrongDialect: ["42601", "42883", 1064, 1305],
};

/** Plain SQL cannot raise an error of its own on PostgreSQL, so it reads this setting, which does not exist. */
export const ENDED_BY_CALLBACK = "dedupe.ended_by_callback";

/** For errors with no code of their own, as from SQLite, or from a driver that counts the placeholders itself. */
const MESSAGES: readonly (readonly [ErrorKind, RegExp])[] = [
  ["endedByCallback", new RegExp(ENDED_BY_CALLBACK)],
  ["missingTable", /no such table: dedupe_/],
  ["wrongDialect", /syntax error|unrecognized token|parameter values|bind message supplies/i],
];

/** The members under which ORMs keep the driver's own error. */
const WRAPPERS = ["cause", "original", "driverError", "meta", "driverAdapterError"];

/** The error, and every error inside it. */
function layersOf(error: unknown): Record<string, unknown>[] {
  const layers = new Set([error]);
  const isObject = (value: unknown): value is Record<string, unknown> =>
    typeof value === "object" && value !== null;
  for (const layer of layers) if (isObject(layer)) for (const name of WRAPPERS) layers.add(layer[name]);
  return [...layers].filter(isObject);
}

/** A number under `code` is an application's own. Prisma gives MySQL's number as a string. */
function codesOf({ code, errno, originalCode }: Record<string, unknown>): unknown[] {
  return [
    typeof code === "string" && code,
    typeof errno === "number" && errno,
    originalCode,
    Number(originalCode),
  ];
}

export function errorKind(error: unknown): ErrorKind | undefined {
  const layers = layersOf(error);
  const codes = layers.flatMap(codesOf);
  return (
    (Object.keys(CODES) as ErrorKind[]).find((kind) => CODES[kind]?.some((code) => codes.includes(code))) ??
    MESSAGES.find(([, pattern]) => layers.some(({ message }) => pattern.test(String(message))))?.[0]
  );
}

/** An error of one of the ledger's own statements, with what to do about it where that is known. */
export function withAdvice(error: unknown): unknown {
  switch (errorKind(error)) {
    case "aborted":
      return lostTransaction("PostgreSQL");
    case "endedByCallback":
      return new Error(
        "The callback of ledger.once ended the transaction itself, so the call's keys were not committed. Throw to roll back, and return to commit.",
        { cause: error },
      );
    case "missingTable": {
      // The innermost message is the database's own. An ORM's may quote the whole statement.
      const text = layersOf(error)
        .map(({ message }) => message)
        .reverse()
        .join("\n");
      // A deferred trigger of the user's can miss a table of its own at the commit.
      const table = /dedupe_(?:claims|steps)/.exec(text)?.[0];
      if (!table) return error;
      return new Error(
        `The ledger's table ${table} does not exist. Add it to your migrations: ledgerSql(dialect) has the statements, and the /drizzle entry has the table.`,
        { cause: error },
      );
    }
    case "wrongDialect":
      return new Error(
        'The database does not understand the ledger\'s SQL. Check that the ledger\'s dialect, "postgres", "mysql" or "sqlite", is that of your database.',
        { cause: error },
      );
    default:
      return error;
  }
}

export function throwWithAdvice(error: unknown): never {
  throw withAdvice(error);
}

export function lostTransaction(database: string): Error {
  return new Error(
    `A statement in the callback of ledger.once failed, so ${database} rolled back all of its writes.`,
  );
}

export function callbackEnded(): Error {
  return new Error("The callback of ledger.once has ended. Await every query inside it.");
}

export function notYourTransaction(what: string): Error {
  return new Error(
    `ledger.once begins and ends its own transaction, so its callback cannot use ${what}. Throw to roll back, and return to commit.`,
  );
}
