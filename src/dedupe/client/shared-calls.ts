import { type CallerSignal, unlessAborted } from "./within.js";

interface Running<Result> {
  result: Promise<Result>;
  controller: AbortController;
  callers: number;
}

/** Lets equal calls that overlap share one run, which is aborted only when every caller has aborted. */
export class SharedCalls<Result> {
  readonly #running = new Map<string, Running<Result>>();

  async join(
    id: string,
    signal: CallerSignal,
    run: (signal: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    let running = this.#running.get(id);
    if (!running) {
      const controller = new AbortController();
      running = { result: run(controller.signal), controller, callers: 0 };
      this.#running.set(id, running);
    }
    const { result, controller } = running;
    running.callers++;
    try {
      return await unlessAborted(signal, () => result);
    } finally {
      if (--running.callers === 0) {
        this.#running.delete(id);
        // If it is still going, nobody is left to hear how it ends.
        result.catch(() => {});
        controller.abort(signal?.reason);
      }
    }
  }
}
