export type CallerSignal = AbortSignal | null | undefined;

/**
 * Settles as `work` does, or gives undefined after `ms`, or rejects when `signal` aborts.
 * It uses a plain timer: on Node 20, an `AbortSignal.timeout` inside `AbortSignal.any` can be collected unfired.
 */
export function within<T>(
  ms: number,
  signal?: CallerSignal,
  work?: () => Promise<T>,
): Promise<T | undefined> {
  let timer: ReturnType<typeof setTimeout>;
  return unlessAborted(
    signal,
    () =>
      new Promise<T | undefined>((resolve, reject) => {
        timer = setTimeout(() => resolve(undefined), ms);
        work?.().then(resolve, reject);
      }),
  ).finally(() => clearTimeout(timer));
}

/** React Native's signals have no `reason`. */
export const abortReason = (signal: CallerSignal): unknown =>
  signal?.reason ?? Object.assign(new Error("The request was aborted."), { name: "AbortError" });

/** Settles as `work` does, or rejects when `signal` aborts. */
export function unlessAborted<T>(signal: CallerSignal, work: () => Promise<T>): Promise<T> {
  let abort: () => void;
  return new Promise<T>((resolve, reject) => {
    abort = () => reject(abortReason(signal));
    if (signal?.aborted) return abort();
    signal?.addEventListener("abort", abort);
    work().then(resolve, reject);
  }).finally(() => signal?.removeEventListener("abort", abort));
}
