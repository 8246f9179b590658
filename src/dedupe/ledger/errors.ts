// What a database's errors mean to the ledger, whichever driver or ORM has wrapped them.

export type ErrorKind =
  /** Another transaction has locked the row. */
  | "locked"
  /** Another has locked the ledger's whole table. Only a transaction with `noWait` gives up on that. */
  | "tableLocked"
  /** A deadlock or a serialization failure. The transaction is rolled back, and may pass on a retry. */
  | "conflict"
  /** The whole database, or the pool, had no room or time for this transaction. */
  | "busy"
  /** The database is down or failing over, or the connection was lost. A COMMIT may or may not have taken effect. */
  | "unreachable"
  /** PostgreSQL refuses all statements after one that failed. */
  | "aborted"
  /** The callback sent a COMMIT or a ROLLBACK itself. */
  | "endedByCallback"
  /** better-sqlite3 refuses all writes while a statement is being iterated. */
  | "openIterator"
  | "missingTable"
  | "wrongDialect";

/** Plain SQL cannot raise an error of its own on PostgreSQL, so it reads this setting, which does not exist. */
export const ENDED_BY_CALLBACK = "dedupe.ended_by_callback";

// The codes of the ledger's own errors, for which the database has none.
export const KEY_LOCKED = "LEDGER_KEY_LOCKED";
export const TABLE_LOCKED = "LEDGER_TABLE_LOCKED";
export const NO_TURN = "LEDGER_NO_TURN";
export const CALLBACK_IDLE = "LEDGER_CALLBACK_IDLE";

export const codedError = (code: string, message: string, options?: ErrorOptions): Error =>
  Object.assign(new Error(message, options), { code });

/**
 * A code, or for an error that has none a pattern of its message. MySQL's codes are numbers.
 * A code with several meanings counts only `if` a pattern matches too, or `unless` one does.
 */
type Sign = string | number | RegExp | { readonly code: string | number; if?: RegExp; unless?: RegExp };
type Signs = readonly (readonly [ErrorKind, readonly Sign[]])[];

/** Only a database or its client says these. The first kind that matches counts. */
const SIGNS: Signs = [
  ["locked", ["55P03", 1205, 3572, KEY_LOCKED]],
  ["tableLocked", [TABLE_LOCKED]],
  ["conflict", ["40001", "40P01", 1213, 1020, "P2034"]],
  ["busy", ["SQLITE_BUSY", "SQLITE_BUSY_SNAPSHOT", "P2028", CALLBACK_IDLE, NO_TURN]],
  // The server has no connection left, and then the pool.
  [
    "busy",
    ["53300", 1040, 1203, 1226, "P2037", "TooManyConnections", /query_wait_timeout$|^no more connections/],
  ],
  // Supavisor's words for the same.
  ["busy", [/max client connections reached|max clients reached/i]],
  ["busy", ["P2024", 45028, "SequelizeConnectionAcquireTimeoutError", /^Knex: Timeout acquiring/]],
  ["busy", [/^timeout exceeded when trying to connect|^No connections available\.|^Queue limit reached\./]],
  // PostgreSQL's clients, MySQL's, and Prisma.
  ["unreachable", ["08000", "08003", "08006", "25P03", "25P04", "57P01", "57P02", "57P03", "57P05"]],
  [
    "unreachable",
    [
      "CONNECTION_CLOSED",
      /Connection terminated( unexpectedly| due to connection timeout)?$|is not queryable$/,
    ],
  ],
  [
    "unreachable",
    [1053, 1927, 4031, 45009, 45013, "PROTOCOL_CONNECTION_LOST", /connection is in closed state/],
  ],
  [
    "unreachable",
    ["P1001", "P1002", "P1008", "P1017", "DatabaseNotReachable", "ConnectionClosed", "SocketTimeout"],
  ],
  // A failover: the old primary is read-only, or has cancelled the statement. A statement timeout is the user's own.
  ["unreachable", ["25006", 1836, { code: 1290, if: /read.only/ }, 1047, 1317]],
  ["unreachable", [{ code: "57014", unless: /statement timeout/ }]],
  // A pooler has no server. PostgreSQL itself gives PgBouncer's code for a malformed query.
  [
    "unreachable",
    ["08001", "08004", { code: "08P01", unless: /bind message|message format|left in message/ }],
  ],
  ["aborted", ["25P02"]],
  // Not in single quotes, as where an ORM repeats the statement in its message.
  ["endedByCallback", [new RegExp(`(?<!')${ENDED_BY_CALLBACK}`)]],
  ["openIterator", [/^This database connection is busy executing a query/]],
  ["missingTable", ["42P01", 1146, /no such table: dedupe_/]],
  ["wrongDialect", ["42601", "42883", 1064, 1305]],
  [
    "wrongDialect",
    [/syntax error|unrecognized token|no such function|parameter values|bind message supplies/i],
  ],
];

/** Anything on a network can fail so, an HTTP call in the user's callback too. They count only where the source is known. */
const SIGNS_WITH_NETWORK: Signs = [
  ...SIGNS,
  ["unreachable", ["ECONNREFUSED", "ECONNRESET", "EPIPE", "ETIMEDOUT", "EHOSTUNREACH", "ENETUNREACH"]],
  ["unreachable", ["ENOTFOUND", "EAI_AGAIN", "CONNECT_TIMEOUT", /Query read timeout$|^timeout expired/]],
  // TypeORM gives a connection up when it fails.
  ["unreachable", ["QueryRunnerAlreadyReleasedError"]],
];

/** The ledger's statements are short, so if one meets the user's statement timeout, the database is at fault. */
const TIMEOUTS = ["57014", 3024, 1969];

/** A time limit of the database or the ORM had ended the transaction before the statement was sent. */
const EXPIRED: readonly Sign[] = [
  "25P03",
  "25P04",
  4031,
  { code: "P2028", unless: /Unable to start a transaction/ },
  CALLBACK_IDLE,
];

/** The connection had been closed by then, which an outage does too. */
const CLOSED: readonly Sign[] = [
  "QueryRunnerAlreadyReleasedError",
  /is not queryable$|connection is in closed state/,
];

/** Shared by every copy of this library, since one copy's ledger works in another's `createDedupe`. */
const FROM_DATABASE = Symbol.for("graphql-dedupe.fromDatabase");

/** Notes that the error is that of the ledger's own connection or statement, and not of the user's callback. */
export function fromDatabase<T>(error: T): T {
  if (isObject(error)) Reflect.defineProperty(error, FROM_DATABASE, { value: true });
  return error;
}

const MAYBE_AFTER_COMMIT = Symbol.for("graphql-dedupe.maybeAfterCommit");

/** Notes that the error may be that of the user's code which ran after a successful COMMIT. */
export function maybeAfterCommit<T>(error: T): T {
  if (isObject(error)) Reflect.defineProperty(error, MAYBE_AFTER_COMMIT, { value: true });
  return error;
}

export function throwFromDatabase(error: unknown): never {
  throw fromDatabase(error);
}

type Layer = Readonly<Record<PropertyKey, unknown>>;

const isObject = (value: unknown): value is Layer => typeof value === "object" && value !== null;

/** Whether it is the ledger's own, or the wrapper of Drizzle, Prisma, TypeORM or Sequelize, or mysql2's lost connection. */
function isFromDatabase(error: Layer): boolean {
  return (
    FROM_DATABASE in error ||
    ("query" in error && "params" in error) ||
    "clientVersion" in error ||
    "driverError" in error ||
    /^(Sequelize|DriverAdapter)/.test(String(error.name)) ||
    (error.fatal === true && "syscall" in error)
  );
}

/** The members under which ORMs keep the driver's own error. */
const WRAPPERS = ["cause", "original", "driverError", "meta", "driverAdapterError"];

/** The error, and the errors that an ORM has put inside it. What the user has put inside their own is theirs. */
function layersOf(error: unknown): Layer[] {
  if (!isObject(error) || error[Symbol.toStringTag] === "GraphQLError") return [];
  if (!isFromDatabase(error)) return [error];
  const layers = new Set([error]);
  for (const layer of layers) for (const name of WRAPPERS) if (isObject(layer[name])) layers.add(layer[name]);
  return [...layers];
}

/** A number under `code` is an application's own. Prisma gives MySQL's number as a string. */
function codesOf({ code, errno, name, kind, originalCode, meta }: Layer): unknown[] {
  return [
    typeof code === "string" && code,
    typeof errno === "number" && errno,
    name,
    kind,
    originalCode,
    Number(originalCode ?? (isObject(meta) ? meta.code : undefined)),
  ];
}

/** Gives a test of whether the error shows a sign. */
function signsIn(layers: readonly Layer[]): (sign: Sign) => boolean {
  const codes = layers.flatMap(codesOf);
  const says = (pattern: RegExp): boolean => layers.some(({ message }) => pattern.test(String(message)));
  return (sign) => {
    if (sign instanceof RegExp) return says(sign);
    if (typeof sign !== "object") return codes.includes(sign);
    return codes.includes(sign.code) && (!sign.if || says(sign.if)) && !(sign.unless && says(sign.unless));
  };
}

export function errorKind(error: unknown): ErrorKind | undefined {
  const layers = layersOf(error);
  const shows = signsIn(layers);
  const known = layers.some(isFromDatabase) ? SIGNS_WITH_NETWORK : SIGNS;
  const kind = known.find(([, signs]) => signs.some(shows))?.[0];
  return (
    kind ?? (layers.some((layer) => FROM_DATABASE in layer) && TIMEOUTS.some(shows) ? "busy" : undefined)
  );
}

export const hadNoTurn = (error: unknown): boolean => signsIn(layersOf(error))(NO_TURN);

export const hadExpired = (error: unknown): boolean => EXPIRED.some(signsIn(layersOf(error)));

export const wasClosed = (error: unknown): boolean => CLOSED.some(signsIn(layersOf(error)));

/** Whether the error shows that the transaction was rolled back. */
export const provesRollback = (error: unknown): boolean =>
  errorKind(error) === "conflict" && !layersOf(error).some((layer) => MAYBE_AFTER_COMMIT in layer);

/** For the error of a statement that can wait only for the table's lock. */
export function asTableLocked(cause: unknown): unknown {
  if (errorKind(cause) !== "locked" && !TIMEOUTS.some(signsIn(layersOf(cause)))) return cause;
  return codedError(TABLE_LOCKED, "Another transaction has locked the table dedupe_claims.", { cause });
}

/** Whether another transaction was in the way. */
export function isContention(error: unknown): boolean {
  const kind = errorKind(error);
  return kind === "locked" || kind === "conflict";
}

/** Whether the database could not serve the transaction at all. */
export function isOutage(error: unknown): boolean {
  const kind = errorKind(error);
  return kind === "busy" || kind === "unreachable";
}

/** Whether a retry may get past the error. */
export const isTransient = (error: unknown): boolean =>
  isContention(error) || isOutage(error) || errorKind(error) === "tableLocked";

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
    case "openIterator":
      return new Error(
        "A statement has left an iterator open, so better-sqlite3 refuses every write on its connection. Read it to its end, or use .all().",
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

/** Where nothing stops the statements that follow the end of a transaction on MySQL. */
export function outlivedTransaction(options?: ErrorOptions): Error {
  return new Error(
    "MySQL rolled back the transaction of ledger.once, as it does on a deadlock, and the callback went on. Whatever it wrote after that has committed by itself. Let a deadlock's error end the callback.",
    options,
  );
}

export function leftOpen(): Error {
  return new Error(
    "The callback of ledger.once left its transaction open, so its writes were rolled back. Await every nested transaction inside it.",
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
