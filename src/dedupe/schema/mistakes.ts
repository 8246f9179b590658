import { suggestionList } from "graphql/jsutils/suggestionList.js";

/** Records one mistake in the field at hand. Checking goes on, so that all are reported together. */
export type Complain = (cause: string) => void;

export class Mistakes {
  readonly #lines: string[] = [];

  about(field: string): Complain {
    return (cause) => {
      this.#lines.push(`- ${field}: ${cause}`);
    };
  }

  throwIfAny(): void {
    const count = this.#lines.length;
    if (count === 0) return;
    throw new Error(
      [`@dedupe: ${count} mistake${count > 1 ? "s" : ""} in the schema`, ...this.#lines].join("\n"),
    );
  }
}

/** A sentence that points to the valid name closest to a wrong one. */
export function nearest(wrong: string, valid: readonly string[]): string {
  const [closest] = suggestionList(wrong, valid);
  if (closest !== undefined) return `Did you mean "${closest}"?`;
  return valid.length > 0 ? `Valid names: ${valid.join(", ")}.` : "There is nothing to choose from.";
}
