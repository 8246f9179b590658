// The local provider's payment intents, charges and refunds, after the life cycle that Stripe documents.
import { randomBytes } from "node:crypto";

/** Stripe's test cards. Any suffix may follow, as Stripe.js makes a new token on each submit. */
export const CARDS = {
  good: "pm_card_visa",
  declined: "pm_card_chargeDeclined",
  needsApproval: "pm_card_threeDSecure2Required",
};

export interface Charge {
  id: string;
  /** Counts pending refunds, and not failed ones. */
  amount_refunded: number;
  /** False after a partial refund. */
  refunded: boolean;
}

export interface Refund {
  id: string;
  object: "refund";
  amount: number;
  payment_intent: string;
  status: "pending" | "succeeded" | "failed";
}

export interface Intent {
  id: string;
  object: "payment_intent";
  amount: number;
  /** A new intent and a declined one have the same status. A refunded one stays "succeeded". */
  status: "requires_payment_method" | "requires_action" | "succeeded" | "canceled";
  client_secret: string;
  metadata: Record<string, string>;
  latest_charge: Charge | null;
}

export interface ProviderEvent {
  id: string;
  object: "event";
  type: string;
  data: { object: object };
}

/** Money that moved. A refund moves it when it succeeds, and moves it back if it fails after that. */
export interface Movement {
  kind: "charge" | "refund" | "failed refund";
  cents: number;
  intent: Intent;
}

/** An error response. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    readonly type = "invalid_request_error",
  ) {
    super(code);
  }
}

const newId = (prefix: string): string => `${prefix}_${randomBytes(8).toString("hex")}`;

export class Account {
  readonly intents = new Map<string, Intent>();
  readonly refunds: Refund[] = [];
  /** By intent id: every card token that was sent to confirm it, whatever came of that. */
  readonly cardsOffered = new Map<string, string[]>();
  /** The status that new refunds get. */
  refundsStartAs: Refund["status"] = "succeeded";
  /** Oldest first. */
  readonly movements: Movement[] = [];
  /** The events that the last changes gave, until someone takes them to send. */
  readonly outbox: { event: ProviderEvent; intent: Intent }[] = [];

  create(amount: number, metadata: Intent["metadata"]): Intent {
    const id = newId("pi");
    const intent: Intent = {
      id,
      object: "payment_intent",
      amount,
      status: "requires_payment_method",
      client_secret: newId(`${id}_secret`),
      metadata,
      latest_charge: null,
    };
    this.intents.set(id, intent);
    return intent;
  }

  find(id: string): Intent {
    const intent = this.intents.get(id);
    if (!intent) throw new Refusal(404, "resource_missing");
    return intent;
  }

  confirm(id: string, card: string): Intent {
    this.cardsOffered.set(id, [...(this.cardsOffered.get(id) ?? []), card]);
    const intent = this.#findOpen(id);
    if (card.startsWith(CARDS.good)) return this.#charge(intent);
    if (card.startsWith(CARDS.needsApproval)) return this.#move(intent, "requires_action", "requires_action");
    if (!card.startsWith(CARDS.declined)) throw new Refusal(400, "resource_missing");
    this.#move(intent, "requires_payment_method", "payment_failed");
    throw new Refusal(402, "card_declined", "card_error");
  }

  /** The cardholder approves, in the browser. False if the intent no longer waits for that. */
  approve(clientSecret: string): boolean {
    const intent = this.find(clientSecret.replace(/_secret_.*/, ""));
    if (intent.status !== "requires_action") return false;
    this.#charge(intent);
    return true;
  }

  cancel(id: string): Intent {
    return this.#move(this.#findOpen(id), "canceled", "canceled");
  }

  /** With no `cents`, it refunds all that is left. */
  refund(id: string, cents?: number): Refund {
    const intent = this.find(id);
    const charge = intent.latest_charge;
    if (!charge) throw new Refusal(400, "payment_intent_unexpected_state");
    if (charge.refunded) throw new Refusal(400, "charge_already_refunded");
    const left = intent.amount - charge.amount_refunded;
    const amount = cents ?? left;
    if (amount > left) throw new Refusal(400, "amount_too_large");
    const refund: Refund = {
      id: newId("re"),
      object: "refund",
      amount,
      payment_intent: id,
      status: "pending",
    };
    this.refunds.push(refund);
    this.#moveRefund(refund, this.refundsStartAs);
    this.#emit("charge.refunded", intent, { ...charge, object: "charge", payment_intent: id });
    return refund;
  }

  refundsOf(id: string): Refund[] {
    return this.refunds.filter((refund) => refund.payment_intent === id);
  }

  /** The bank's late word on a refund. Even one that has succeeded can still fail. */
  endRefund(refund: Refund, status: "succeeded" | "failed"): void {
    this.#moveRefund(refund, status);
    const type = status === "failed" ? "refund.failed" : "refund.updated";
    this.#emit(type, this.find(refund.payment_intent), { ...refund });
  }

  #moveRefund(refund: Refund, status: Refund["status"]): void {
    const intent = this.find(refund.payment_intent);
    if (status === "succeeded" || refund.status === "succeeded") {
      const kind = status === "succeeded" ? "refund" : "failed refund";
      this.movements.push({ kind, cents: refund.amount, intent });
    }
    refund.status = status;
    const counted = this.refundsOf(intent.id).filter((each) => each.status !== "failed");
    const cents = counted.reduce((sum, { amount }) => sum + amount, 0);
    Object.assign(intent.latest_charge as Charge, {
      amount_refunded: cents,
      refunded: cents === intent.amount,
    });
  }

  #findOpen(id: string): Intent {
    const intent = this.find(id);
    if (intent.status === "succeeded" || intent.status === "canceled")
      throw new Refusal(400, "payment_intent_unexpected_state");
    return intent;
  }

  #charge(intent: Intent): Intent {
    intent.latest_charge = { id: newId("ch"), amount_refunded: 0, refunded: false };
    this.movements.push({ kind: "charge", cents: intent.amount, intent });
    return this.#move(intent, "succeeded", "succeeded");
  }

  #move(intent: Intent, status: Intent["status"], event: string): Intent {
    intent.status = status;
    this.#emit(`payment_intent.${event}`, intent, unexpanded(intent));
    return intent;
  }

  #emit(type: string, intent: Intent, object: object): void {
    this.outbox.push({ intent, event: { id: newId("evt"), object: "event", type, data: { object } } });
  }
}

/** Unless a request asks for more, an intent has only its charge's id. */
export const unexpanded = (intent: Intent): object => ({
  ...intent,
  latest_charge: intent.latest_charge?.id ?? null,
});
