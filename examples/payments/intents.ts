// The shop's calls to Stripe. Each returns what is certain, and throws what is not.
import { GraphQLError } from "graphql";
import Stripe from "stripe";

export type Intent = Stripe.PaymentIntent;

const { StripeAPIError, StripeCardError, StripeConnectionError } = Stripe.errors;
const { StripeIdempotencyError, StripeInvalidRequestError, StripeRateLimitError } = Stripe.errors;

const expand = ["latest_charge"];

/** A refunded intent keeps the status "succeeded". Only its charge tells. */
export const isRefunded = (intent: Intent): boolean =>
  (intent.latest_charge as Stripe.Charge | null)?.refunded === true;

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

  /** Makes sure that the customer does not pay. It may run again, even after Stripe has forgotten the key. */
  async refund(id: string, idempotencyKey: string): Promise<void> {
    const intent = await this.cancel(id);
    if (intent.status === "canceled" || isRefunded(intent)) return;
    await this.stripe.refunds.create({ payment_intent: id }, { idempotencyKey }).catch(rethrow);
  }

  /** Stripe refuses a declined card, a bad token, and an intent that has ended. The intent's status says what next. */
  private orRetrieve(id: string, request: Promise<Intent>): Promise<Intent> {
    return request.catch((error) => {
      const refused = error instanceof StripeCardError || error instanceof StripeInvalidRequestError;
      return refused ? this.retrieve(id) : rethrow(error);
    });
  }
}
