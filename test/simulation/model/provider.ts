import { GRACE_MS, MAX_PAUSE_MS } from "./limits.js";
import { ConnectionError } from "./network.js";
import { Actor } from "./scheduler.js";
import type { Server } from "./server.js";
import type { World } from "./world.js";

/** These stand for 23 and 24 hours. As there, the gap is longer than any try takes to send its charge. */
export const RETRY_FOR_MS = 150_000;
export const KEY_MEMORY_MS = RETRY_FOR_MS + GRACE_MS + MAX_PAUSE_MS + 10_000;

export type Outcome = { readonly declined: true } | { readonly declined: false; readonly id: number };

export interface Charge {
  readonly id: number;
  readonly key: string;
  readonly at: number;
  /** When the try that sent it began its step. */
  readonly stepAt: number;
}

/** A payment provider with Stripe's rules for idempotency keys. */
export class Provider {
  readonly charges: Charge[] = [];
  readonly #actor = new Actor("provider");
  readonly #world: World;
  readonly #keys = new Map<string, { card: string; seenAt: number; outcome?: Outcome }>();

  constructor(world: World) {
    this.#world = world;
  }

  /** What an operator finds in the provider's records. */
  outcomeOf(key: string): Outcome | undefined {
    return this.#keys.get(key)?.outcome;
  }

  /** The card "good" is always charged. Any other is declined half of the time. */
  charge(server: Server, key: string, card: string, stepAt: number): Promise<Outcome> {
    const { network, scheduler, random, log } = this.#world;
    return network.request<Outcome>(server, this.#actor, `charge ${card}`, (reply, fail) => {
      const known = this.#keys.get(key);
      if (known && scheduler.now() - known.seenAt < KEY_MEMORY_MS) {
        if (known.card !== card) this.#world.fail("one key is for one request", `${known.card} and ${card}.`);
        return known.outcome ? reply(known.outcome) : fail(new ConnectionError("The key is in use."));
      }
      const seenAt = scheduler.now();
      this.#keys.set(key, { card, seenAt });
      scheduler.after(random.upTo([5, 100, 1500]), this.#actor, () => {
        const id = this.charges.length + 1;
        const outcome: Outcome =
          card === "good" || random.chance(0.5) ? { declined: false, id } : { declined: true };
        log?.(outcome.declined ? "the provider declines" : `the provider makes charge ${id}`);
        if (!outcome.declined) this.charges.push({ id, key, at: scheduler.now(), stepAt });
        this.#keys.set(key, { card, seenAt, outcome });
        reply(outcome);
      });
    });
  }
}
