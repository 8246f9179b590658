// A local payment provider that treats idempotency keys as Stripe documents it:
// - a key's first outcome is kept and repeated, a decline too;
// - other parameters under a used key are an error;
// - a key whose first request is still running is refused, and that refusal is not kept.
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { Charge, ChargeRequest } from "./provider-client.js";

export const DECLINED_CARD = "tok_declined";

/** Where a demonstration or a test can delay a request. A hook that throws cuts the connection. */
export interface ProviderHooks {
  /** The key is in use, and no money has moved yet. */
  beforeCharge?(request: ChargeRequest): unknown;
  /** The outcome is kept, and the response has not left yet. */
  beforeResponse?(charge: Charge): unknown;
}

export interface LocalProvider {
  readonly url: string;
  /** Every outcome so far, declines included, by idempotency key. */
  readonly charges: ReadonlyMap<string, Charge>;
  stop(): void;
}

type Reply = [status: number, body: object];

const IN_USE: Reply = [409, { error: "Another request with this key is still running." }];

export async function startProvider(hooks: ProviderHooks = {}): Promise<LocalProvider> {
  const charges = new Map<string, Charge>();
  const running = new Set<string>();

  async function create(key: string, { invoiceId, card }: ChargeRequest): Promise<Reply> {
    if (running.has(key)) return IN_USE;
    let charge = charges.get(key);
    if (!charge) {
      running.add(key);
      try {
        await hooks.beforeCharge?.({ invoiceId, card });
      } finally {
        running.delete(key);
      }
      charge = { id: `ch_${charges.size + 1}`, invoiceId, card, declined: card === DECLINED_CARD };
      charges.set(key, charge);
    } else if (charge.invoiceId !== invoiceId || charge.card !== card) {
      return [400, { error: "This key was first used with other parameters." }];
    }
    await hooks.beforeResponse?.(charge);
    return [charge.declined ? 402 : 200, charge];
  }

  /** POST makes a charge. GET finds the one that was made under the key. */
  async function answer(request: IncomingMessage): Promise<Reply> {
    const key = request.headers["idempotency-key"];
    if (typeof key !== "string") return [400, { error: "Send an Idempotency-Key header." }];
    if (request.method === "POST") return create(key, (await json(request)) as ChargeRequest);
    if (running.has(key)) return IN_USE;
    const charge = charges.get(key);
    return charge ? [200, charge] : [404, { error: "No charge has this key." }];
  }

  const server = createServer((request, response) => {
    answer(request).then(
      ([status, body]) => {
        response.statusCode = status;
        response.setHeader("content-type", "application/json").end(JSON.stringify(body));
      },
      () => response.destroy(),
    );
  });
  // Idle connections stay open, or a request could meet one just as it is being closed.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/charges`,
    charges,
    stop: () => server.close().closeAllConnections(),
  };
}
