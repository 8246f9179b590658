import { PROTECTOR, type Protector } from "../schema/protector.js";
import type { Dedupe } from "../types.js";

/** Undefined for the `dedupe` of an older release. */
export function protectorOf(dedupe: Dedupe): Protector | undefined {
  return (dedupe as { [PROTECTOR]?: Protector })[PROTECTOR];
}
