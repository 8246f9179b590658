import type { Settings } from "../settings.js";
import type { Engine } from "./engine.js";

/** Where a `dedupe` keeps its seam, for the /testing entry of any copy of this library. */
export const TEST_SEAM: unique symbol = Symbol.for("graphql-dedupe.test-seam");

export interface TestSeam {
  /** Every call goes through its `answer`, which a test may replace for a while. */
  readonly engine: Engine;
  /** Another engine on the same ledger. */
  newEngine(settings: Settings): Engine;
}
