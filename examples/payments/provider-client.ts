// The shop's client for the payment provider. It returns what is certain, and throws what is not.
import { type IncomingMessage, type RequestOptions, request } from "node:http";
import { json } from "node:stream/consumers";
import { GraphQLError } from "graphql";

export interface ChargeRequest {
  invoiceId: string;
  card: string;
}

export interface Charge extends ChargeRequest {
  id: string;
  declined: boolean;
}

export interface Provider {
  /** A decline is returned. After a throw, money may or may not have moved. */
  charge(request: ChargeRequest, options: { idempotencyKey: string; signal: AbortSignal }): Promise<Charge>;
  /** The outcome under a key, or undefined if the provider never got it. */
  find(idempotencyKey: string): Promise<Charge | undefined>;
}

/** Tells the shop's own client to send the same request again. */
const noOutcome = (): GraphQLError =>
  new GraphQLError("The payment is not confirmed yet. Try again shortly.", {
    extensions: { code: "PROVIDER_UNAVAILABLE", retryable: true, retryAfterMs: 250 },
  });

interface Answer {
  status: number;
  body: unknown;
}

function chargeIn({ status, body }: Answer): Charge {
  if (status === 200 || status === 402) return body as Charge;
  if (status === 409 || status >= 500) throw noOutcome();
  throw new Error(`The provider answered ${status}: ${JSON.stringify(body)}`);
}

export function providerAt(url: string): Provider {
  async function send(key: string, options: RequestOptions, body?: string): Promise<Answer> {
    try {
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        request(url, { ...options, headers: { "idempotency-key": key } }, resolve)
          .on("error", reject)
          .end(body);
      });
      return { status: response.statusCode ?? 0, body: await json(response) };
    } catch {
      throw noOutcome();
    }
  }

  return {
    charge: async (charge, { idempotencyKey, signal }) =>
      chargeIn(await send(idempotencyKey, { method: "POST", signal }, JSON.stringify(charge))),
    async find(idempotencyKey) {
      const answer = await send(idempotencyKey, { method: "GET" });
      return answer.status === 404 ? undefined : chargeIn(answer);
    },
  };
}
