/** How long an undecided question waits for the rest, once a majority has answered. */
const STRAGGLER_MS = 25;

/** Puts a question to every server of a quorum, and stops listening as early as it can. */
export class Majority {
  readonly size: number;
  readonly #servers: number;

  constructor(servers: number) {
    this.size = Math.floor(servers / 2) + 1;
    this.#servers = servers;
  }

  has<T>(answers: readonly T[], counts: (answer: T) => boolean): boolean {
    return answers.filter(counts).length >= this.size;
  }

  /** So many answers do not count that the rest are no majority. */
  lacks<T>(answers: readonly T[], counts: (answer: T) => boolean): boolean {
    return answers.filter((answer) => !counts(answer)).length > this.#servers - this.size;
  }

  /**
   * Collects answers until they decide the matter or all are in. Unless `patient`, it also stops soon
   * after a majority has answered. Rejects as soon as no majority can answer.
   */
  gather<T>(
    asked: readonly Promise<T>[],
    decided: (answers: readonly T[]) => boolean,
    { patient = false } = {},
  ): Promise<T[]> {
    return new Promise((resolve, reject) => {
      const answers: T[] = [];
      const errors: Error[] = [];
      let timer: NodeJS.Timeout | undefined;
      let done = false;
      const finish = (): void => {
        done = true;
        clearTimeout(timer);
        resolve([...answers]);
      };
      const tally = (): void => {
        if (done) return;
        if (errors.length > this.#servers - this.size) {
          reject(
            new AggregateError(errors, `No majority of the Redis servers answered. ${errors[0]?.message}`),
          );
        } else if (decided(answers) || answers.length + errors.length === this.#servers) {
          finish();
        } else if (!patient && answers.length >= this.size) {
          // After a pause of this process, timers fire before sockets are read: look at them once more.
          timer ??= setTimeout(() => setImmediate(finish), STRAGGLER_MS);
        }
      };
      for (const answer of asked) {
        void answer
          .then(
            (value) => answers.push(value),
            (error: Error) => errors.push(error),
          )
          .then(tally);
      }
    });
  }
}
