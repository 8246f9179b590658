import { healthWithin, isWriteFault } from "../health.js";
import type { App } from "../open-app.js";

export interface Readiness {
  /** "degraded": part of the store is down, and every field still works. */
  readonly status: "ok" | "degraded" | "unavailable";
  readonly database: "up" | "down";
  readonly store: "up" | "impaired" | "down";
  /** Present if a server answers but refuses writes, such as "Redis is full". */
  readonly reasons?: readonly string[];
}

export async function readinessOf({ database, locks, proceedsWithoutStore }: App): Promise<Readiness> {
  const [ofDatabase, { state: store, faults }] = await Promise.all([
    healthWithin(database.health()),
    locks.health(),
  ]);
  const reasons = faults.map((fault) => `Redis is ${fault}`);
  if (isWriteFault(ofDatabase)) reasons.unshift(`The database is ${ofDatabase}`);
  const parts = {
    database: ofDatabase === "up" ? "up" : "down",
    store,
    ...(reasons.length > 0 && { reasons }),
  } as const;
  if (ofDatabase !== "up" || (store === "down" && !proceedsWithoutStore))
    return { status: "unavailable", ...parts };
  return { status: store === "up" ? "ok" : "degraded", ...parts };
}
