/** How long to wait for the slower servers when a majority has answered but disagrees. */
const STRAGGLER_MS = 25;

/** Counts the answers of a quorum's servers, and waits for no more of them than it must. */
export class Majority {
  readonly size: number;
  readonly #servers: number;

  constructor(servers: number) {
    this.size = Math.floor(servers / 2) + 1;
    this.#servers = servers;
  }

  /** Whether a majority of all servers gave an answer that `counts`. */
  has<T>(answers: readonly T[], counts: (answer: T) => boolean): boolean {
    return answers.filter(counts).length >= this.size;
  }

  /** Whether `has` is already impossible, whatever the remaining servers answer. */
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
          // After a pause of this process, timers fire before sockets are read. setImmediate lets
          // answers that have already arrived be counted.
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
