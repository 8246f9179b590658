// Planning takes PostgreSQL about as long as running the ledger's statements, so they are prepared where that is safe.
import { hash } from "node:crypto";

/** Bounds on what one connection keeps. Texts differ by window and by number of keys, so there may be many. */
const MAX_STATEMENTS = 64;
const MAX_TEXT_LENGTH = 2000;

/** A prepared search may keep the plan made for an empty table, and scan every row until the next ANALYZE. */
const SEARCHES = /\bWHERE\b/;

/** The statements that one connection to PostgreSQL has prepared, by their text. */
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
