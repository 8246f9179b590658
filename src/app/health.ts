// What the health checks of the database and of Redis share.

/** Why a server that answers cannot take writes. */
export type WriteFault = "read-only" | "full";

export type Health = "up" | "down" | WriteFault;

/** How long a health check may take. Orchestrators usually give up on one after a second. */
const HEALTH_TIMEOUT_MS = 750;

/** The check's result, or "down" if it rejects or takes too long. */
export function healthWithin(check: Promise<Health>, timeoutMs = HEALTH_TIMEOUT_MS): Promise<Health> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, timeoutMs, "down");
    check.then(resolve, () => resolve("down")).finally(() => clearTimeout(timer));
  });
}

export function isWriteFault(health: Health): health is WriteFault {
  return health !== "up" && health !== "down";
}
