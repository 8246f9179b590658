// A stand-in for Stripe on this machine, for its real SDK to talk to. It treats idempotency keys as Stripe documents:
// - a key's first outcome is saved and repeated, a decline or a 500 too;
// - a 429 comes before the key is looked at, and neither that nor a validation error is saved;
// - other parameters under a used key are a 400, and a key whose first request is still running is a 409.
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, request } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import Stripe from "stripe";
import { Account, type Intent, type ProviderEvent, type Refund, Refusal } from "./account.js";
import { type Route, route } from "./routes.js";

const HOST = "127.0.0.1";
const WEBHOOK_SECRET = "whsec_local";

export interface ProviderRequest extends Omit<Route, "run"> {
  key: string | undefined;
}

/** Where a demonstration or a test steps in. Each hook but the first may be async, and so delay the request. */
export interface ProviderHooks {
  /** True answers 429. */
  isRateLimited?(request: ProviderRequest): boolean;
  /** The key is in use, and nothing has changed yet. A throw is a saved 500. */
  beforeEffect?(request: ProviderRequest): unknown;
  /** A throw is a saved 500, although the request had its effect. */
  afterEffect?(request: ProviderRequest): unknown;
  /** Call `sendWebhook` now, later, twice or never. The request that gave the event waits for this. */
  onEvent?(event: ProviderEvent, intent: Intent): unknown;
  /** The outcome is saved. A throw cuts the connection. */
  beforeResponse?(request: ProviderRequest): unknown;
}

export interface LocalProvider {
  readonly port: number;
  readonly account: Account;
  /** The cardholder approves. False if the intent no longer waits for that. */
  approve(clientSecret: string): Promise<boolean>;
  /** A pending refund succeeds, or any refund fails. */
  endRefund(refund: Refund, status: "succeeded" | "failed"): Promise<void>;
  /** As Stripe may after 24 hours. */
  forgetKeys(): void;
  stop(): void;
}

type Reply = [status: number, body: string];

function errorReply(error: unknown): Reply {
  const { status, type, code } = error instanceof Refusal ? error : new Refusal(500, "failed", "api_error");
  return [status, JSON.stringify({ error: { type, code, message: code } })];
}

export async function startProvider(hooks: ProviderHooks = {}): Promise<LocalProvider> {
  const account = new Account();
  const keys = new Map<string, { request: string; reply?: Reply }>();

  async function announce(events: Account["outbox"]): Promise<void> {
    for (const { event, intent } of events) await hooks.onEvent?.(event, intent);
  }

  async function execute(seen: ProviderRequest, run: Route["run"]): Promise<Reply> {
    let events: Account["outbox"] = [];
    try {
      await hooks.beforeEffect?.(seen);
      let body: string;
      try {
        body = JSON.stringify(run());
      } finally {
        events = account.outbox.splice(0);
      }
      await hooks.afterEffect?.(seen);
      return [200, body];
    } catch (error) {
      return errorReply(error);
    } finally {
      await announce(events);
    }
  }

  async function answer(incoming: IncomingMessage): Promise<Reply> {
    const { pathname, search } = new URL(incoming.url ?? "", `http://${HOST}`);
    const params = new URLSearchParams(search || (await text(incoming)));
    const { run, ...target } = route(account, incoming.method ?? "", pathname, params);
    const key = incoming.headers["idempotency-key"] as string | undefined;
    const seen = { ...target, key };
    if (hooks.isRateLimited?.(seen)) throw new Refusal(429, "rate_limit");

    const request = `${pathname}?${params}`;
    const saved = key === undefined ? undefined : keys.get(key);
    if (saved && !saved.reply) throw new Refusal(409, "idempotency_key_in_use");
    if (saved && saved.request !== request) throw new Refusal(400, "other_parameters", "idempotency_error");
    const entry = saved ?? { request };
    if (key !== undefined) keys.set(key, entry);
    entry.reply ??= await execute(seen, run);
    await hooks.beforeResponse?.(seen);
    return entry.reply;
  }

  // Idle connections stay open, or a request could meet one just as it is being closed.
  const server = createServer({ keepAliveTimeout: 0 }, (incoming, response) => {
    const send = ([status, body]: Reply): unknown =>
      response.writeHead(status, { "content-type": "application/json" }).end(body);
    answer(incoming).then(send, (error) =>
      error instanceof Refusal ? send(errorReply(error)) : response.destroy(),
    );
  });
  await once(server.listen(0, HOST), "listening");
  return {
    port: (server.address() as AddressInfo).port,
    account,
    async approve(clientSecret) {
      const approved = account.approve(clientSecret);
      await announce(account.outbox.splice(0));
      return approved;
    },
    endRefund(refund, status) {
      account.endRefund(refund, status);
      return announce(account.outbox.splice(0));
    },
    forgetKeys: () => keys.clear(),
    stop: () => server.close().closeAllConnections(),
  };
}

/** Signs the event as Stripe does, and posts it to /webhook. Resolves with the answer's status, or with 0 if there is none. */
export function sendWebhook(port: number, event: ProviderEvent, secret = WEBHOOK_SECRET): Promise<number> {
  const body = JSON.stringify(event);
  const time = Math.floor(Date.now() / 1000);
  const signature = createHmac("sha256", secret).update(`${time}.${body}`).digest("hex");
  const headers = { "content-type": "application/json", "stripe-signature": `t=${time},v1=${signature}` };
  return new Promise((resolve) => {
    const options = { host: HOST, port, path: "/webhook", method: "POST", headers };
    request(options, (response) => resolve(response.resume().statusCode ?? 0))
      .on("error", () => resolve(0))
      .end(body);
  });
}

/** The real SDK, pointed at the local provider. Its own retries are off, so that failures reach the recipe. */
export function localAccount(port: number): { stripe: Stripe; webhookSecret: string } {
  const options = { host: HOST, port, protocol: "http", telemetry: false, maxNetworkRetries: 0 } as const;
  return { stripe: new Stripe("sk_test_local", options), webhookSecret: WEBHOOK_SECRET };
}
