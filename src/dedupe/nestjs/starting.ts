// Nest builds its schemas while it starts, and a queue's worker may take its first job before then.
import { UnknownField } from "../registry/fields.js";
import { Rejection } from "../rejections.js";
import type { Dedupe } from "../types.js";
import type { SetupCheck } from "./setup-check.js";

/** A call that the start itself awaits would wait for ever. */
const MAX_WAIT_MS = 10_000;

const NAMING_A_FIELD = ["run", "resume", "inspect", "remember", "forget"] as const;

const NOT_STARTED =
  "The application has not started, so its fields are not known yet. In a provider, await DedupeService in onApplicationBootstrap, and no earlier.";

/** The start of one application. */
export class Starting {
  readonly #check: SetupCheck;
  readonly #waiting = new Set<() => void>();
  #isOver = false;

  constructor(check: SetupCheck) {
    this.#check = check;
  }

  onApplicationBootstrap(): void {
    this.#check.onApplicationBootstrap();
    this.#isOver = true;
    for (const wake of this.#waiting) wake();
  }

  /** Makes the calls to a field that is not known yet wait for the start. */
  delay(dedupe: Dedupe): Dedupe {
    const delayed = NAMING_A_FIELD.map((name) => {
      const method = dedupe[name] as (...args: unknown[]) => Promise<unknown>;
      return [name, (...args: unknown[]) => (this.#isOver ? method(...args) : this.#whenKnown(method, args))];
    });
    return Object.assign(dedupe, Object.fromEntries(delayed));
  }

  async #whenKnown(method: (...args: unknown[]) => Promise<unknown>, args: unknown[]): Promise<unknown> {
    let hasWorked = false;
    const watched = args.map((arg) =>
      typeof arg === "function"
        ? (...given: unknown[]) => {
            hasWorked = true;
            return arg(...given);
          }
        : arg,
    );
    const giveUpAt = performance.now() + MAX_WAIT_MS;
    for (;;) {
      this.#check.checkIfBuilt();
      const wasOver = this.#isOver;
      try {
        return await method(...watched);
      } catch (error) {
        // An error of the work's own is never a reason to run the work again.
        if (wasOver || hasWorked || !(error instanceof UnknownField)) throw error;
      }
      const leftMs = giveUpAt - performance.now();
      if (leftMs <= 0) throw new Rejection("DEDUPE_UNAVAILABLE", "input", NOT_STARTED);
      if (!this.#isOver) await this.#wait(leftMs);
    }
  }

  #wait(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#waiting.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, ms);
      this.#waiting.add(wake);
    });
  }
}
