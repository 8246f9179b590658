import type { Row, Statement } from "../driver.js";

/** The part of pg's connection that its custom query classes write to. */
interface Wire {
  readonly stream: { cork?(): void; uncork?(): void };
  parse(message: { text: string }): void;
  bind(message: { values: readonly string[] }): void;
  describe(message: { type: "P" }): void;
  execute(message: object): void;
  sync(): void;
}

/**
 * Several statements in one round trip, as a custom query class of pg. Values are bound, so that an
 * error does not put them in PostgreSQL's log. Statements are unnamed, so that a pooler has no state to
 * lose. After an error the server skips the rest.
 */
export class Batch {
  readonly #statements: readonly Statement[];
  readonly #rows: Row[] = [];
  #columns: readonly string[] = [];

  /** pg replaces `callback` with its own wrapper when `query_timeout` is set. */
  constructor(
    statements: readonly Statement[],
    public callback: (error: Error | null, rows?: readonly Row[]) => void,
  ) {
    this.#statements = statements;
  }

  /** For tracing tools, which expect a query to have one. */
  get text(): string {
    return this.#statements.map(({ text }) => text).join(";\n");
  }

  submit(wire: Wire): void {
    wire.stream.cork?.();
    for (const [index, { text, values }] of this.#statements.entries()) {
      wire.parse({ text });
      wire.bind({ values: values.map(String) });
      // Only the rows of the last statement are read.
      if (index === this.#statements.length - 1) wire.describe({ type: "P" });
      wire.execute({});
    }
    wire.sync();
    wire.stream.uncork?.();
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

  handleReadyForQuery(): void {
    this.callback(null, this.#rows);
  }
}
