import { type GraphQLResolveInfo, responsePathAsArray } from "graphql";
import type { Incident, Outcome, Timings, Warning } from "../events.js";
import type { Rule } from "../schema/rules.js";
import type { Settings } from "../settings.js";
import { isThenable } from "./promises.js";

/** Where a call takes place: what its hooks are given and its events say. */
export class Site {
  waitedMs = 0;
  heldMs = 0;
  #warned: Set<Warning["code"]> | undefined;

  constructor(
    readonly settings: Settings,
    readonly rule: Rule,
    readonly context: unknown,
    readonly info: GraphQLResolveInfo,
  ) {}

  report(event: Incident | Warning | (Outcome & Timings)): void {
    const { rule, context, info } = this;
    this.settings.emit({ field: rule.field, context, path: responsePathAsArray(info.path), ...event });
  }

  end(outcome: Outcome): void {
    this.report({ waitedMs: this.waitedMs, heldMs: this.heldMs, ...outcome });
  }

  /** Once for each code, since the ledger and the store meet the same trouble. */
  warn(code: Warning["code"], message: string): void {
    this.#warned ??= new Set();
    if (!this.#warned.has(code)) this.report({ type: "warning", code, message });
    this.#warned.add(code);
  }

  /** A broken hook counts as a success, since freeing the keys of a write would let its duplicate in. */
  isFailure(result: unknown): boolean {
    if (result instanceof Error) return true;
    if (Array.isArray(result) && result.length > 0 && result.every((item) => item instanceof Error))
      return true;
    try {
      const answer: unknown = this.settings.isFailure?.(result, this.info);
      if (!isThenable(answer)) return Boolean(answer);
      Promise.resolve(answer).catch(() => {});
      throw new TypeError("it must be synchronous");
    } catch (error) {
      this.warn(
        "HOOK_FAILED",
        `isFailure failed on ${this.rule.field}, so the call counts as a success: ${String(error)}`,
      );
      return false;
    }
  }
}
