import { answersWithin, HEALTH_TIMEOUT_MS } from "../answers-within.js";
import type { App } from "../open-app.js";

export interface Readiness {
  /** "degraded": part of the store is down, and every field still works. */
  readonly status: "ok" | "degraded" | "unavailable";
  readonly database: "up" | "down";
  readonly store: "up" | "impaired" | "down";
}

export async function readinessOf({ database, locks, proceedsWithoutStore }: App): Promise<Readiness> {
  const [databaseUp, store] = await Promise.all([
    answersWithin(HEALTH_TIMEOUT_MS, database.ping()),
    locks.health(),
  ]);
  const parts = { database: databaseUp ? "up" : "down", store } as const;
  if (!databaseUp || (store === "down" && !proceedsWithoutStore)) return { status: "unavailable", ...parts };
  return { status: store === "up" ? "ok" : "degraded", ...parts };
}
