// The settings of every simulated server, and the times that follow from them.

export const LEASE_MS = 1000;
export const MAX_RUN_MS = 3000;
export const IDEMPOTENCY_TTL_MS = 86_400_000;
/** As docs/reference/guarantees.md gives it for this `maxRunMs`. Not imported, so that the library cannot move the checks. */
export const GRACE_MS = 120_000;

/** The longest that a message is on its way, and that a server is paused. */
export const MAX_DELAY_MS = 2500;
export const MAX_PAUSE_MS = 200_000;
