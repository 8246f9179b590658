import { randomInt } from "node:crypto";
import type { TestSeam } from "../engine/test-seam.js";
import { type Counts, change, countsOf } from "./counts.js";
import { type Faults, type Trace, traceCalls } from "./probe.js";

/** What came of sending a request, once or several times at once. */
export interface Sent {
  /** How the counts changed. */
  readonly wrote: Counts;
  /** The guarded calls that it made. */
  readonly traces: readonly Trace[];
  /** What the first `send` gave or threw. */
  readonly answer: unknown;
}

/** The mutation under test. */
export class Subject {
  readonly #seam: TestSeam;
  readonly #send: (n: number) => unknown;
  readonly #count: () => unknown;
  /** Random, so that a run never meets the keys and rows of an earlier one. It fits in GraphQL's Int. */
  #lastRequest = randomInt(100_000_000, 2_000_000_000);
  /** The guarded fields that the first request called. */
  #fields: ReadonlySet<string> | undefined;

  constructor(seam: TestSeam, send: (n: number) => unknown, count: () => unknown) {
    this.#seam = seam;
    this.#send = send;
    this.#count = count;
  }

  newRequest(): number {
    return ++this.#lastRequest;
  }

  async send(request: number, { copies = 1, ...faults }: Faults & { copies?: number } = {}): Promise<Sent> {
    const before = countsOf(await this.#count());
    let answer: unknown;
    // Many clients throw on a rejection, which is a right answer to a duplicate.
    const sendOne = async (): Promise<unknown> => {
      try {
        return await this.#send(request);
      } catch (error) {
        return error;
      }
    };
    const traces = await traceCalls(this.#seam, { fields: this.#fields, faults }, async () => {
      [answer] = await Promise.all(Array.from({ length: copies }, sendOne));
    });
    this.#fields ??= new Set(traces.map(({ call }) => call.rule.field));
    return { wrote: change(before, countsOf(await this.#count())), traces, answer };
  }
}
