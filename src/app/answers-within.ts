/** For a health check: below the second that an orchestrator usually waits for one. */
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
