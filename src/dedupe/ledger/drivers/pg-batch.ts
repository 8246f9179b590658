import type { Row, Statement } from "../driver.js";
import type { PreparedStatements } from "./pg-prepared.js";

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
    if (this.#columns.length > 0)
      this.#rows.push(Object.fromEntries(this.#columns.map((name, index) => [name, fields[index]])));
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
