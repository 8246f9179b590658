import type { Call } from "../call/call.js";
import { type Grant, isValid } from "./permit.js";

/** A call that is prepared to wait for its keys. */
export class Waiter {
  #wake: (() => void) | undefined;
  #inherited: Grant | undefined;
  #streakEndsAt: number | undefined;

  /** `ticket` is its place in the order of arrival, and so in every queue. */
  constructor(
    readonly ticket: number,
    readonly call: Call,
  ) {}

  get isAsleep(): boolean {
    return this.#wake !== undefined;
  }

  get streakEndsAt(): number | undefined {
    return this.#streakEndsAt;
  }

  /** Resolves when it is woken, or after `timeoutMs`. */
  sleep(timeoutMs: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(() => this.wake(), Math.ceil(timeoutMs));
      this.#wake = () => resolve(clearTimeout(timer));
    });
  }

  wake(): void {
    this.#wake?.();
    this.#wake = undefined;
  }

  /** Makes it part of the streak that ends at this time, or of none. */
  joinStreak(endsAt: number | undefined): void {
    this.#streakEndsAt = endsAt;
  }

  /** Wakes it with the grant of a call that has just ended. */
  inherit(grant: Grant): void {
    this.#inherited = grant;
    this.wake();
  }

  /** The grant that it was woken with, unless the process has since been paused past that lease. */
  takeInherited(): Grant | undefined {
    const grant = this.#inherited;
    this.#inherited = undefined;
    return grant && isValid(grant) ? grant : undefined;
  }
}
