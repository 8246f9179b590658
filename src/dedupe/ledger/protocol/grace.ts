import type { Settings } from "../../settings.js";

/**
 * How long an expired row stays, for the calls that began before it expired: long enough for any
 * call that ends within `maxRunMs`, with a minute to spare for a pause.
 */
export function graceMsOf({ maxRunMs }: Settings): number {
  return Math.max(60_000, maxRunMs) + 60_000;
}
