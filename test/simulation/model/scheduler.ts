// The virtual clock, and the one queue of everything that is yet to happen.
//
// Every event belongs to an actor: a server, the store, the database, or the clients. The scheduler runs one
// event, lets all promises that it settled run to their next wait, and only then takes another. So whatever
// code runs belongs to the current actor, and a timer that it sets stops when that actor is paused or dies.
// That holds as long as actors settle no promise of one another's, and talk only through `after`.
import type { Random } from "./random.js";

/** A schedule has a few hundred events. One with this many would never end. */
const MAX_EVENTS = 50_000;

export class Actor {
  pausedUntil = 0;
  dead = false;

  constructor(readonly name: string) {}
}

export interface Scheduled {
  at: number;
  readonly actor: Actor;
  readonly action: () => void;
  readonly kind: Kind;
  cancelled: boolean;
}

/** A "background" event happens if the schedule lasts that long, and does not prolong it. */
type Kind = "message" | "timer" | "background";

const settled = Promise.resolve();

export class Scheduler {
  current = new Actor("nobody");
  readonly #random: Random;
  /** The next event is the last. */
  readonly #queue: Scheduled[] = [];
  #time = 0;
  #onQuiet: Scheduled | undefined;

  constructor(random: Random) {
    this.#random = random;
  }

  /** An actor that is paused in the middle of an event runs the rest of it as of the pause's end. */
  now(): number {
    return Math.max(this.#time, this.current.pausedUntil);
  }

  /** When the current event began, which is before any pause inside it. */
  eventAt(): number {
    return this.#time;
  }

  after(delayMs: number, actor: Actor, action: () => void, kind: Kind = "message"): Scheduled {
    return this.#insert({ at: this.now() + delayMs, actor, action, kind, cancelled: false });
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, this.current, resolve));
  }

  /** Resolves when nothing else is left to happen. */
  quiet(): Promise<void> {
    return new Promise((action) => {
      this.#onQuiet = { at: 0, actor: this.current, action, kind: "message", cancelled: false };
    });
  }

  /** Runs events until there are none. Node's own timers and sockets get no turn meanwhile. */
  run(): Promise<void> {
    return new Promise((resolve, reject) => {
      let events = 0;
      // A tick that is queued from a microtask runs once all microtasks have.
      const queueTurn = (): void => process.nextTick(turn);
      const turn = (): void => {
        try {
          const event = this.#next();
          if (!event) {
            resolve();
            return;
          }
          if (++events > MAX_EVENTS) throw new Error("The schedule does not end.");
          this.#time = Math.max(this.#time, event.at);
          this.current = event.actor;
          event.action();
          void settled.then(queueTurn);
        } catch (error) {
          reject(error);
        }
      };
      void settled.then(queueTurn);
    });
  }

  #next(): Scheduled | undefined {
    while (this.#queue.some(prolongs)) {
      const event = this.#queue.pop() as Scheduled;
      if (event.cancelled || event.actor.dead) continue;
      if (event.actor.pausedUntil <= event.at) return event;
      // After a pause, overdue timers keep their order, and each message comes before or after them.
      event.at = event.actor.pausedUntil + (event.kind === "timer" ? 0.005 : this.#random.between(0, 0.01));
      this.#insert(event);
    }
    const last = this.#onQuiet;
    this.#onQuiet = undefined;
    return last;
  }

  #insert(event: Scheduled): Scheduled {
    const queue = this.#queue;
    let index = queue.length;
    for (; index > 0 && queue[index - 1].at <= event.at; index--) queue[index] = queue[index - 1];
    queue[index] = event;
    return event;
  }
}

const prolongs = ({ kind, cancelled, actor }: Scheduled): boolean =>
  kind !== "background" && !cancelled && !actor.dead;
