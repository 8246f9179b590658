// One customer who means to pay one invoice.
import { setTimeout as sleep } from "node:timers/promises";
import { DECLINED_CARD } from "../../../examples/payments/provider.js";
import type { Random } from "../../support/random.js";
import { type Outcome, pay } from "../../system/payments/server.js";

export interface Visit {
  readonly invoiceId: string;
  /** Sent the payment once, and never came back. */
  readonly left: boolean;
  /** The final answer to each click with the good card. */
  readonly answers: Outcome[];
  /** The codes of the errors that were retried. */
  readonly setbacks: string[];
}

const GOOD_CARD = "tok_visa";
const FIRST_TIMEOUT_MS = 2000;
const RETRY_MS = 250;
const GIVE_UP_MS = 120_000;

/** Anything else, such as a lost connection or a database's error, is retried. */
const FINAL_CODES = ["DUPLICATE", "CARD_DECLINED", "ATTEMPT_UNFINISHED", "IDEMPOTENCY_KEY_MISMATCH"];

/** Out of ten. One who reloads sends each retry under a new key. */
const HABITS = [
  ...["patient", "patient", "reloads", "reloads", "reloads"],
  ...["leaves", "leaves", "double-clicks", "two tabs", "declined first"],
];

export async function payInvoice(urls: string[], invoiceId: string, random: Random): Promise<Visit> {
  const habit = random.pick(HABITS);
  const visit: Visit = { invoiceId, left: habit === "leaves", answers: [], setbacks: [] };
  const giveUpAt = performance.now() + GIVE_UP_MS;
  const firstServer = random.below(urls.length);

  /** Tries server after server until there is a final answer. */
  async function send(card: string, form = invoiceId, server = firstServer): Promise<Outcome> {
    let timeoutMs = FIRST_TIMEOUT_MS;
    for (let tries = 0; ; tries++) {
      const key = habit === "reloads" ? `${form}, reload ${tries}` : form;
      const url = urls[(server + tries) % urls.length] as string;
      const outcome = await pay(url, { invoiceId, card, key }, timeoutMs);
      const { code, retryAfterMs = RETRY_MS } = outcome;
      if (!code || FINAL_CODES.includes(code) || visit.left || performance.now() > giveUpAt) return outcome;
      visit.setbacks.push(code);
      // Or retries alone could keep a slow machine overloaded.
      if (code === "ETIMEDOUT") timeoutMs *= 2;
      await sleep(retryAfterMs);
    }
  }

  /** A delayed copy of the declined request can open an attempt of its own, which only that request ends. */
  async function declinedThenGood(): Promise<Outcome> {
    for (;;) {
      await send(DECLINED_CARD);
      const outcome = await send(GOOD_CARD);
      const blocked = outcome.code === "ATTEMPT_UNFINISHED" || outcome.code === "IDEMPOTENCY_KEY_MISMATCH";
      if (!blocked || performance.now() > giveUpAt) return outcome;
      visit.setbacks.push(outcome.code as string);
    }
  }

  const clicks = [habit === "declined first" ? declinedThenGood() : send(GOOD_CARD)];
  if (habit === "double-clicks") clicks.push(send(GOOD_CARD, invoiceId, firstServer + 1));
  if (habit === "two tabs") clicks.push(send(GOOD_CARD, `${invoiceId}, second tab`, firstServer + 1));
  visit.answers.push(...(await Promise.all(clicks)));
  return visit;
}
