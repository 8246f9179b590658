import { Actor } from "./scheduler.js";
import type { Server } from "./server.js";
import type { World } from "./world.js";

export interface Intent {
  readonly id: number;
  readonly attemptId: string;
  status: "needs a card" | "needs approval" | "succeeded" | "canceled";
  /** A moment that never came is Infinity. */
  chargedAt: number;
  refundedAt: number;
  refundKey?: string;
}

/** A payment provider with Stripe's payment intents. Each answer is a copy, which may be stale when it arrives. */
export class IntentProvider {
  readonly intents: Intent[] = [];
  readonly #actor = new Actor("provider");
  readonly #world: World;
  readonly #onCharge: (intent: Intent) => void;
  readonly #byKey = new Map<string, number>();

  constructor(world: World, onCharge: (intent: Intent) => void) {
    this.#world = world;
    this.#onCharge = onCharge;
  }

  /** Now and then the key is spent, and a second intent is made. Only the stored one may ever be charged. */
  create(server: Server, key: string, attemptId: string): Promise<number> {
    return this.#world.network.request<number>(server, this.#actor, "create intent", (reply) => {
      if (!this.#byKey.has(key) || this.#world.random.chance(0.2)) {
        const id = this.intents.length + 1;
        this.intents.push({
          id,
          attemptId,
          status: "needs a card",
          chargedAt: Infinity,
          refundedAt: Infinity,
        });
        this.#byKey.set(key, id);
      }
      reply(this.#byKey.get(key));
    });
  }

  retrieve(server: Server, id: number): Promise<Intent> {
    return this.#ask(server, "retrieve", id, () => {});
  }

  confirm(server: Server, id: number, card: string): Promise<Intent> {
    return this.#ask(server, "confirm", id, (intent) => {
      if (!isOpen(intent)) return;
      if (card === "good") this.#charge(intent);
      else intent.status = card === "declined" ? "needs a card" : "needs approval";
    });
  }

  cancel(server: Server, id: number): Promise<Intent> {
    return this.#ask(server, "cancel", id, (intent) => this.#cancel(intent));
  }

  /** Cancels the intent, or else refunds it. As with a part refund, only the key keeps a second one from being made. */
  refund(server: Server, id: number, key: string): Promise<Intent> {
    const { scheduler, log } = this.#world;
    return this.#ask(server, "refund", id, (intent) => {
      this.#cancel(intent);
      if (intent.status === "canceled" || intent.refundKey === key) return;
      if (intent.refundKey) this.#world.fail("no refund is made twice", `Intent ${id} got a second key.`);
      log?.(`the provider refunds intent ${id}`);
      Object.assign(intent, { refundKey: key, refundedAt: scheduler.now() });
    });
  }

  /** The cardholder approves whatever is waiting for that. */
  approve(): void {
    for (const intent of this.intents.filter(({ status }) => status === "needs approval")) {
      this.#world.log?.(`the cardholder approves intent ${intent.id}`);
      this.#charge(intent);
    }
  }

  #charge(intent: Intent): void {
    this.#world.log?.(`the provider charges intent ${intent.id}`);
    Object.assign(intent, { status: "succeeded", chargedAt: this.#world.scheduler.now() });
    this.#onCharge(intent);
  }

  #cancel(intent: Intent): void {
    if (!isOpen(intent)) return;
    this.#world.log?.(`the provider cancels intent ${intent.id}`);
    intent.status = "canceled";
  }

  #ask(server: Server, what: string, id: number, change: (intent: Intent) => void): Promise<Intent> {
    const { network, scheduler, random } = this.#world;
    return network.request<Intent>(server, this.#actor, `${what} ${id}`, (reply) => {
      scheduler.after(random.upTo([1, 5, 100]), this.#actor, () => {
        const intent = this.intents[id - 1];
        change(intent);
        reply({ ...intent });
      });
    });
  }
}

const isOpen = ({ status }: Intent): boolean => status !== "succeeded" && status !== "canceled";
