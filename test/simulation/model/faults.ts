// Decides what goes wrong. Faults strike as a server sends a request, since that is where their timing matters.
import { GRACE_MS, LEASE_MS, MAX_DELAY_MS, MAX_PAUSE_MS } from "./limits.js";
import type { Actor } from "./scheduler.js";
import { Server } from "./server.js";
import type { World } from "./world.js";

/** "late": the sender gives up, and the request arrives afterwards. "resent": it runs twice, as after a reconnect. */
const MESSAGE_FAULTS = ["slow", "slow reply", "lost", "lost reply", "late", "resent"] as const;
const KINDS = [...MESSAGE_FAULTS, "lost reply", "pause", "pause", "pause", "kill", "wipe", "cut"] as const;

export interface MessageFault {
  readonly kind: (typeof MESSAGE_FAULTS)[number];
  readonly delayMs: number;
}

/** Short, past the lease, past the database's idle timeout, near the grace, and past it. */
const PAUSES_MS = [
  [5, 300],
  [LEASE_MS, 2 * LEASE_MS],
  [LEASE_MS, 2 * LEASE_MS],
  [5000, 8000],
  [GRACE_MS - 3000, GRACE_MS + 3000],
  [GRACE_MS + 3000, MAX_PAUSE_MS],
] as const;

/** How long a sender waits for a reply that does not come. */
export const TIMEOUT_MS = 50;

export class Faults {
  /** When the last fault so far is over. */
  calmAt = 0;
  readonly wipes: number[] = [];
  readonly #world: World;
  readonly #rate: number;
  /** Half of all schedules have only two kinds of fault, which makes a race that needs just those far likelier. */
  readonly #kinds: readonly (typeof KINDS)[number][];
  readonly #pausesAtTimers: boolean;
  #left: number;

  constructor(world: World) {
    this.#world = world;
    this.#rate = world.random.pick([0.03, 0.06, 0.12, 0.25]);
    this.#kinds = world.random.chance(0.5) ? KINDS : [world.random.pick(KINDS), world.random.pick(KINDS)];
    this.#pausesAtTimers = world.random.chance(0.2);
    this.#left = world.random.pick([0, 1, 2, 3, 4, 6, 8, 12]);
  }

  stop(): void {
    this.#left = 0;
  }

  /** May harm the server or the store, or else says what happens to this request. */
  onRequest(server: Server, service: Actor): MessageFault | undefined {
    const { random, scheduler, clients } = this.#world;
    if (server.isCutFrom(service, scheduler.now())) return { kind: "lost", delayMs: 0 };
    if (!this.#strikes()) return undefined;
    const kind = random.pick(this.#kinds);
    const soon = (action: () => void) => void scheduler.after(random.upTo([0.3, 3, 50]), clients, action);
    switch (kind) {
      case "pause":
        return random.chance(0.5) ? this.#pause(server) : soon(() => this.#pause(server));
      case "kill":
        return soon(() => this.#kill(server));
      case "wipe":
        return soon(() => this.#wipe());
      case "cut":
        this.cut(server, service, random.upTo([300, 2 * LEASE_MS]));
        return { kind: "lost", delayMs: 0 };
      default: {
        const delayMs = kind.startsWith("lost") ? 0 : random.upTo([30, 300, MAX_DELAY_MS]);
        this.#note(server, delayMs + TIMEOUT_MS, service);
        return { kind, delayMs };
      }
    }
  }

  cut(server: Server, service: Actor, ms: number): void {
    const { scheduler, log } = this.#world;
    log?.(`${server.name} is cut from the ${service.name} for ${Math.round(ms)} ms`);
    server.cutFrom(service, scheduler.now() + ms);
    this.#note(server, ms + TIMEOUT_MS, service);
  }

  /** May pause the server whose code is running, at this very point. */
  maybePause(): void {
    const { current } = this.#world.scheduler;
    if (this.#pausesAtTimers && current instanceof Server && this.#strikes(0.25)) this.#pause(current);
  }

  losesNotice(): boolean {
    return this.#strikes();
  }

  #strikes(rate = this.#rate): boolean {
    if (this.#left === 0 || !this.#world.random.chance(rate)) return false;
    this.#left--;
    return true;
  }

  #pause(server: Server): undefined {
    const { random, scheduler, log } = this.#world;
    const [least, most] = random.pick(PAUSES_MS);
    const ms = random.between(least, most);
    log?.(`${server.name} is paused for ${Math.round(ms)} ms`);
    this.#note(server, ms);
    server.pausedUntil = Math.max(server.pausedUntil, scheduler.now() + ms);
  }

  #kill(server: Server): void {
    const { scheduler, log } = this.#world;
    log?.(`${server.name} dies`);
    server.dead = true;
    server.troubles.push({ from: scheduler.now(), ms: Infinity });
    this.calmAt = Math.max(this.calmAt, scheduler.now());
  }

  #wipe(): void {
    const { scheduler, store, log } = this.#world;
    log?.("the store is wiped");
    store.wipe();
    this.wipes.push(scheduler.now());
  }

  #note(server: Server, ms: number, service?: Actor): void {
    const from = this.#world.scheduler.now();
    server.troubles.push({ from, ms, service });
    this.calmAt = Math.max(this.calmAt, from + ms);
  }
}
