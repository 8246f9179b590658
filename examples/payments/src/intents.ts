// The shop's calls to Stripe. Each returns what is certain, and throws what is not.
import { GraphQLError } from "graphql";
import Stripe from "stripe";

export type Intent = Stripe.PaymentIntent;

const { StripeAPIError, StripeCardError, StripeConnectionError } = Stripe.errors;
const { StripeIdempotencyError, StripeInvalidRequestError, StripeRateLimitError } = Stripe.errors;

const expand = ["latest_charge"];

/** How much is refunded, or about to be. The intent stays "succeeded", and only its charge tells. */
export const centsRefunded = (intent: Intent): number =>
  (intent.latest_charge as Stripe.Charge | null)?.amount_refunded ?? 0;

/** The customer does not have all of their money back. It has a `cause` if a request to Stripe failed. */
export class RefundUnfinished extends Error {
  constructor(
    readonly status: "refunding" | "refund_failed",
    options?: ErrorOptions,
  ) {
    super(status === "refunding" ? "The refund is not made yet." : "The refund has failed.", options);
  }
}

const total = (refunds: Stripe.Refund[]): number => refunds.reduce((sum, { amount }) => sum + amount, 0);
const hasFailed = ({ status }: Stripe.Refund): boolean => status === "failed" || status === "canceled";

/** Tells the shop's own client to send the request again, if that can help. */
function rethrow(error: Error): never {
  const mayPass = [StripeConnectionError, StripeRateLimitError, StripeAPIError];
  if (!mayPass.some((type) => error instanceof type)) throw error;
  throw new GraphQLError("The payment is not confirmed yet. Try again shortly.", {
    extensions: { code: "PROVIDER_UNAVAILABLE", retryable: true, retryAfterMs: 250 },
  });
}

export class Intents {
  constructor(private readonly stripe: Stripe) {}

  /** Returns the new intent's id. */
  async create(amount: number, metadata: Stripe.MetadataParam, idempotencyKey: string): Promise<string> {
    const params = { amount, currency: "usd", allowed_payment_method_types: ["card"], metadata };
    const { id } = await this.stripe.paymentIntents
      .create(params, { idempotencyKey })
      .catch((error) => {
        // A key repeats its 500 for a day, and refuses a changed amount, so go on without it.
        // A spare intent is harmless: only the one that the step stores is ever confirmed.
        const keyIsSpent = error.statusCode === 500 || error instanceof StripeIdempotencyError;
        if (keyIsSpent) return this.stripe.paymentIntents.create(params);
        throw error;
      })
      .catch(rethrow);
    return id;
  }

  retrieve(id: string): Promise<Intent> {
    return this.stripe.paymentIntents.retrieve(id, { expand }).catch(rethrow);
  }

  confirm(id: string, card: string): Promise<Intent> {
    return this.orRetrieve(id, this.stripe.paymentIntents.confirm(id, { payment_method: card, expand }));
  }

  cancel(id: string): Promise<Intent> {
    return this.orRetrieve(id, this.stripe.paymentIntents.cancel(id, { expand }));
  }

  /**
   * Returns once the customer has paid nothing, and otherwise throws RefundUnfinished.
   * It may run again, even after Stripe has forgotten the key.
   */
  async refund(id: string, idempotencyKey: string): Promise<void> {
    const { cents, refunds } = await this.requestRefund(id, idempotencyKey).catch((cause) => {
      throw new RefundUnfinished("refunding", { cause });
    });
    if (total(refunds.filter(({ status }) => status === "succeeded")) >= cents) return;
    const isUnderWay = total(refunds.filter((refund) => !hasFailed(refund))) >= cents;
    throw new RefundUnfinished(isUnderWay ? "refunding" : "refund_failed");
  }

  /** Cancels the intent, or else asks for whatever is not refunded yet. Returns the charge's amount and its refunds. */
  private async requestRefund(
    id: string,
    idempotencyKey: string,
  ): Promise<{ cents: number; refunds: Stripe.Refund[] }> {
    const { status, amount } = await this.cancel(id);
    if (status === "canceled") return { cents: 0, refunds: [] };
    const { data: refunds } = await this.stripe.refunds.list({ payment_intent: id, limit: 100 });
    // A failed refund is not sent again, since an operator may be returning the money in another way.
    if (total(refunds) >= amount || refunds.some(hasFailed)) return { cents: amount, refunds };
    const rest = await this.stripe.refunds.create({ payment_intent: id }, { idempotencyKey });
    return { cents: amount, refunds: [...refunds, rest] };
  }

  /** Stripe refuses a declined card, a bad token, and an intent that has ended. The intent's status says what next. */
  private orRetrieve(id: string, request: Promise<Intent>): Promise<Intent> {
    return request.catch((error) => {
      const refused = error instanceof StripeCardError || error instanceof StripeInvalidRequestError;
      return refused ? this.retrieve(id) : rethrow(error);
    });
  }
}
