export const ignore = (): void => {};

export const isThenable = (value: unknown): boolean =>
  typeof (value as PromiseLike<unknown> | null)?.then === "function";

/** For a hook that must be synchronous. Throws if it returned a promise, whose rejection then ends no process. */
export function synchronous<T>(value: T, hook: string): T {
  if (!isThenable(value)) return value;
  Promise.resolve(value).catch(ignore);
  throw new TypeError(`${hook} must be synchronous.`);
}

/** Resolves after `ms`. With `ref: false`, the wait does not keep the process alive. */
export function sleep(ms: number, { ref = true }: { ref?: boolean } = {}): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    if (!ref) timer.unref();
  });
}
