import type Stripe from "stripe";

/** What differs between production, the demo and the test. A class, so that Nest can inject it. */
export abstract class Config {
  abstract databaseUrl: string;
  abstract stripe: Stripe;
  /** The signing secret of the webhook's endpoint. */
  abstract webhookSecret: string;
}
