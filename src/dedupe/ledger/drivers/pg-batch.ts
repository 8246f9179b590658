import { hash } from "node:crypto";
import type { Row, Statement } from "../driver.js";

/** Bounds on what one connection keeps. Texts differ by window and by number of keys, so there may be many. */
const MAX_STATEMENTS = 64;
const MAX_TEXT_LENGTH = 2000;

/** A prepared search may keep the plan made for an empty table, and scan every row until the next ANALYZE. */
const SEARCHES = /\bWHERE\b/;

/** The statements that one connection has prepared, by their text. Planning takes PostgreSQL about as long as running them. */
export class PreparedStatements {
  readonly #names = new Map<string, string>();

  nameOf(text: string): string | undefined {
    return this.#names.get(text);
  }

  /** The name to prepare a new text under, or "" if it is to stay unnamed. Two copies of the library agree on it. */
  newName(text: string): string {
    const fits = this.#names.size < MAX_STATEMENTS && text.length <= MAX_TEXT_LENGTH;
    return fits && !SEARCHES.test(text) ? `dedupe_${hash("sha256", text, "base64url")}` : "";
  }

  add(text: string, name: string): void {
    this.#names.set(text, name);
  }
}

/** The part of pg's connection that its custom query classes write to. */
interface Wire {
  readonly stream: { cork?(): void; uncork?(): void };
  close(message: { type: "S"; name: string }): void;
  parse(message: { text: string; name: string }): void;
  bind(message: { statement: string; values: readonly string[] }): void;
  describe(message: { type: "P" }): void;
  execute(message: object): void;
  sync(): void;
}

/**
 * Several statements in one round trip, as a custom query class of pg. Values are bound, so that an
 * error does not put them in PostgreSQL's log. After an error the server skips the rest.
 */
export class Batch {
  /** OpenTelemetry replaces a query that has a text and no name with a plain copy, to add its comment. */
  readonly name = "";
  readonly #statements: readonly Statement[];
  readonly #prepared: PreparedStatements | undefined;
  /** The texts that this batch prepares, and their names. */
  readonly #preparing: [text: string, name: string][] = [];
  readonly #rows: Row[] = [];
  #columns: readonly string[] = [];

  /** Without `prepared`, all statements are unnamed. pg replaces `callback` with its own wrapper when `query_timeout` is set. */
  constructor(
    statements: readonly Statement[],
    prepared: PreparedStatements | undefined,
    public callback: (error: Error | null, rows?: readonly Row[]) => void,
  ) {
    this.#statements = statements;
    this.#prepared = prepared;
  }

  /** For tracing tools, which expect a query to have one. */
  get text(): string {
    return this.#statements.map(({ text }) => text).join(";\n");
  }

  submit(wire: Wire): void {
    wire.stream.cork?.();
    for (const [index, { text, values }] of this.#statements.entries()) {
      const statement = this.#prepared?.nameOf(text) ?? this.#parse(wire, text);
      wire.bind({ statement, values: values.map(String) });
      // Only the rows of the last statement are read.
      if (index === this.#statements.length - 1) wire.describe({ type: "P" });
      wire.execute({});
    }
    wire.sync();
    wire.stream.uncork?.();
  }

  #parse(wire: Wire, text: string): string {
    const name = this.#prepared?.newName(text) ?? "";
    if (name) {
      // A batch that failed later on may have prepared it already. Closing an unknown name is no error.
      wire.close({ type: "S", name });
      this.#preparing.push([text, name]);
    }
    wire.parse({ text, name });
    return name;
  }

  handleRowDescription({ fields }: { fields: readonly { name: string }[] }): void {
    this.#columns = fields.map(({ name }) => name);
  }

  handleDataRow({ fields }: { fields: readonly (string | null)[] }): void {
    if (this.#columns.length === 0) return;
    const row: Record<string, unknown> = {};
    for (const [index, name] of this.#columns.entries()) row[name] = fields[index];
    this.#rows.push(row);
  }

  handleCommandComplete(): void {}

  handleError(error: Error): void {
    this.callback(error);
  }

  /** pg calls this only if there was no error. */
  handleReadyForQuery(): void {
    for (const [text, name] of this.#preparing) this.#prepared?.add(text, name);
    this.callback(null, this.#rows);
  }
}
