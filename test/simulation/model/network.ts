import { TIMEOUT_MS } from "./faults.js";
import type { Actor } from "./scheduler.js";
import type { Server } from "./server.js";
import type { World } from "./world.js";

export class ConnectionError extends Error {}

/** Runs at the service, and calls one of the two when it has the answer. */
export type Serve<T> = (reply: (value: T) => void, fail: (error: unknown) => void) => void;

const ignore = (): void => {};

/** Carries requests and replies. It keeps no order, so any two may overtake each other. */
export class Network {
  readonly #world: World;
  readonly #latenciesMs: readonly number[];

  constructor(world: World) {
    this.#world = world;
    this.#latenciesMs = world.random.pick([[1], [0.2, 1, 4], [0.2, 2, 15]]);
  }

  /** The longest that a request and its reply take, with no fault. */
  get roundTripMs(): number {
    return 2 * Math.max(...this.#latenciesMs);
  }

  /** A message that always arrives. */
  send(to: Actor, action: () => void, extraMs = 0): void {
    const { scheduler, random } = this.#world;
    scheduler.after(random.upTo(this.#latenciesMs) + extraMs, to, action);
  }

  /** A request that may meet a fault. */
  request<T>(from: Server, service: Actor, what: string, serve: Serve<T>): Promise<T> {
    const { faults, store, log } = this.#world;
    const fault = faults.onRequest(from, service);
    // Only the store's operations are safe to run twice, so only its client sends one again.
    const kind = fault?.kind === "resent" && service !== store.actor ? "slow" : fault?.kind;
    const delayMs = fault?.delayMs ?? 0;
    return new Promise((resolve, reject) => {
      const arrive = (extraMs: number, reply: (value: T) => void, fail: (error: unknown) => void): void =>
        this.send(
          service,
          () => {
            log?.(`${from.name} > ${service.name}: ${what}${kind ? ` (${kind})` : ""}`);
            serve(reply, fail);
          },
          extraMs,
        );
      const replyMs = kind === "slow reply" ? delayMs : 0;
      const reply = (value: T): void => this.send(from, () => resolve(value), replyMs);
      const fail = (error: unknown): void => this.send(from, () => reject(error), replyMs);
      const timeOut = (): void => this.send(from, () => reject(new ConnectionError(what)), TIMEOUT_MS);
      switch (kind) {
        case "lost":
          log?.(`${from.name} > ${service.name}: ${what} (lost)`);
          return timeOut();
        case "lost reply":
          return arrive(0, timeOut, timeOut);
        case "late":
          timeOut();
          return arrive(delayMs, ignore, ignore);
        case "resent":
          return arrive(0, () => arrive(delayMs, reply, fail), fail);
        default:
          return arrive(kind === "slow" ? delayMs : 0, reply, fail);
      }
    });
  }
}
