export interface Deadline {
  /** Its name, for the error. */
  readonly server: string;
  readonly timeoutMs: number;
  /**
   * Whether the wait keeps the process alive. By default it does: a client that is closed may never settle
   * the request, and the caller must still get an answer.
   */
  readonly ref?: boolean;
}

/** Settles as `answer` does, or rejects if that takes too long. The request itself goes on. */
export function withDeadline<T>(answer: Promise<T>, { server, timeoutMs, ref = true }: Deadline): Promise<T> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => reject(new Error(`${server} did not answer within ${timeoutMs} ms.`));
    // After a pause of this process, timers fire before sockets are read. setImmediate lets a reply
    // that has already arrived win.
    const timer = setTimeout(() => setImmediate(giveUp), timeoutMs);
    if (!ref) timer.unref();
    answer.then(
      (value) => {
        clearTimeout(timer);
        resolve(value);
      },
      (error: unknown) => {
        clearTimeout(timer);
        reject(error);
      },
    );
  });
}
