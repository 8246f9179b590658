import { BadRequestException, Controller, Headers, HttpCode, Post, RawBody } from "@nestjs/common";
import type Stripe from "stripe";
import { Config } from "./config.js";
import { PaymentsService } from "./payments.service.js";

@Controller("webhook")
export class WebhookController {
  constructor(
    private readonly config: Config,
    private readonly payments: PaymentsService,
  ) {}

  /** Nest answers an error with a 500, and Stripe then sends the event again. */
  @Post()
  @HttpCode(200)
  receive(@RawBody() body: Buffer, @Headers("stripe-signature") signature: string): Promise<void> {
    const { stripe, webhookSecret } = this.config;
    let event: Stripe.Event;
    try {
      event = stripe.webhooks.constructEvent(body, signature, webhookSecret);
    } catch {
      throw new BadRequestException("The signature is not Stripe's.");
    }
    return this.payments.onWebhook(event);
  }
}
