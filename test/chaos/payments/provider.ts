// The example's provider, made slow and unreliable.
import { setTimeout as sleep } from "node:timers/promises";
import {
  type LocalProvider,
  sendWebhook,
  startProvider,
} from "../../../examples/payments/demo/provider/server.js";
import { seeded } from "../../support/random.js";
import type { Fault } from "../faults.js";

/** On each side of a charge or a refund, so that any fault finds some calls just before it and some just after. */
export const PROVIDER_DELAY_MS = 20;
/** How many requests each of the provider's faults hits. */
const REQUESTS_HIT = 30;
/** How often the pending refunds succeed. */
const REFUNDS_END_MS = 500;
const WEBHOOKS = ["early", "late", "twice", ...Array<"never">(6).fill("never")] as const;

export interface UnreliableProvider {
  provider: LocalProvider;
  faults: Fault[];
  /** Add the servers' ports, once they are known. */
  webhookPorts: number[];
  /** The attempts that asked for a refund under a second key. The provider refuses that only for a whole refund. */
  refundedTwice: string[];
  /** Ends the faults and the pending refunds that are left. */
  recover(): void;
}

export async function startUnreliableProvider(seed: number): Promise<UnreliableProvider> {
  const left = new Map([
    ["responses lost", 0],
    ["fails", 0],
    ["limits the rate", 0],
  ]);
  function hits(fault: string): boolean {
    if (left.get(fault) === 0) return false;
    left.set(fault, left.get(fault) - 1);
    return true;
  }
  const random = seeded(seed, "provider");
  const webhookPorts: number[] = [];
  const refundKeys = new Map<string, string>();
  const refundedTwice: string[] = [];
  let isRecovered = false;

  async function aroundEffect({ operation }): Promise<void> {
    if (operation === "confirm" || operation === "refund") await sleep(PROVIDER_DELAY_MS);
    provider.account.refundsStartAs = isRecovered || random.below(3) > 0 ? "succeeded" : "pending";
    if (random.below(2) === 0 && hits("fails")) throw new Error("A saved 500");
  }
  const provider = await startProvider({
    isRateLimited({ operation, key, metadata: { attemptId } }) {
      if (operation === "refund") {
        if ((refundKeys.get(attemptId) ?? key) !== key) refundedTwice.push(attemptId);
        refundKeys.set(attemptId, key);
      }
      return hits("limits the rate");
    },
    beforeEffect: aroundEffect,
    afterEffect: aroundEffect,
    async onEvent(event) {
      if (event.type !== "payment_intent.succeeded" && event.type !== "refund.updated") return;
      const send = () => sendWebhook(random.pick(webhookPorts), event);
      const timing = random.pick(WEBHOOKS);
      if (timing === "early") await send();
      if (timing === "late") void sleep(random.below(1000)).then(send);
      if (timing === "twice") void Promise.all([send(), send()]);
    },
    beforeResponse() {
      if (hits("responses lost")) throw new Error("The response is lost.");
    },
  });
  function endRefunds(): void {
    for (const refund of provider.account.refunds.filter(({ status }) => status === "pending"))
      void provider.endRefund(refund, "succeeded");
  }
  const refundTimer = setInterval(endRefunds, REFUNDS_END_MS).unref();
  const faults = [...left.keys()].map(
    (name): Fault => ({
      name: `provider ${name}`,
      lane: "servers",
      strike: async () => void left.set(name, REQUESTS_HIT),
    }),
  );
  function recover(): void {
    for (const name of left.keys()) left.set(name, 0);
    isRecovered = true;
    clearInterval(refundTimer);
    endRefunds();
    provider.forgetKeys();
  }
  return { provider, faults, webhookPorts, refundedTwice, recover };
}
