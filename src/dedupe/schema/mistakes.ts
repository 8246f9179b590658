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
