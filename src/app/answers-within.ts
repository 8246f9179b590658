/** How long a health check may take. Orchestrators usually give up on one after a second. */
export const HEALTH_TIMEOUT_MS = 750;

/** Whether the promise fulfils in time, and with anything but false. */
export function answersWithin(timeoutMs: number, answer: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, timeoutMs, false);
    answer
      .then(
        (value) => resolve(value !== false),
        () => resolve(false),
      )
      .finally(() => clearTimeout(timer));
  });
}
