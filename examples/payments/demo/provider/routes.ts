// The six requests of Stripe's API that the local provider knows.
import { type Account, type Intent, Refusal, unexpanded } from "./account.js";

export type Operation = "create" | "retrieve" | "confirm" | "cancel" | "refund" | "list refunds";

export interface Route {
  operation: Operation;
  /** Of the intent that the request makes or names. */
  metadata: Intent["metadata"];
  run(): object;
}

const MINIMUM_CENTS = 50;

/** Throws a Refusal for a request that is not valid. */
export function route(account: Account, method: string, path: string, params: URLSearchParams): Route {
  const shown = (intent: Intent): object =>
    params.get("expand[0]") === "latest_charge" ? intent : unexpanded(intent);
  const card = params.get("payment_method") ?? "";
  const id = path.match(/pi_\w+/)?.[0] ?? params.get("payment_intent") ?? "";
  const onIntent = (operation: Operation, run: () => object): Route => ({
    operation,
    metadata: account.find(id).metadata,
    run,
  });

  switch (`${method} ${path}`) {
    case "POST /v1/payment_intents": {
      const amount = Number(params.get("amount"));
      if (!(amount >= MINIMUM_CENTS)) throw new Refusal(400, "amount_too_small");
      const metadata = metadataIn(params);
      function run(): object {
        const intent = account.create(amount, metadata);
        return shown(params.get("confirm") === "true" ? account.confirm(intent.id, card) : intent);
      }
      return { operation: "create", metadata, run };
    }
    case `GET /v1/payment_intents/${id}`:
      return onIntent("retrieve", () => shown(account.find(id)));
    case `POST /v1/payment_intents/${id}/confirm`:
      return onIntent("confirm", () => shown(account.confirm(id, card)));
    case `POST /v1/payment_intents/${id}/cancel`:
      return onIntent("cancel", () => shown(account.cancel(id)));
    case "POST /v1/refunds":
      return onIntent("refund", () => account.refund(id, Number(params.get("amount")) || undefined));
    case "GET /v1/refunds":
      return onIntent("list refunds", () => ({
        object: "list",
        data: account.refundsOf(id),
        has_more: false,
      }));
    default:
      throw new Refusal(404, "url_invalid");
  }
}

function metadataIn(params: URLSearchParams): Intent["metadata"] {
  const entries = [...params].filter(([name]) => name.startsWith("metadata["));
  return Object.fromEntries(entries.map(([name, value]) => [name.slice("metadata[".length, -1), value]));
}
