// One customer who means to place one order, and sends it more than once.
import { setTimeout as sleep } from "node:timers/promises";
import type { Random } from "../support/random.js";
import { createOrder, type NewOrder } from "../support/shop.js";
import type { Call, Intent } from "./history.js";

export interface Shop {
  readonly urls: string[];
  /** Clicks that have no final answer yet. */
  openCalls: number;
}

/** Doubles after each timeout, or retries alone could keep a slow machine overloaded. */
const FIRST_TIMEOUT_MS = 2000;
const RETRY_MS = 100;
/** With time to spare inside createOrder's 30 s window, after which an order without a key is a new one. */
const GIVE_UP_MS = 15_000;
const MAX_RELOAD_MS = 3000;

const KEY_PLACES = ["none", "none", "argument", "header"] as const;
const HABITS = ["patient", "patient", "patient", "double-click", "reload"] as const;

/** The first click's time counts from `dueAt`, however late it is sent. */
export async function placeOrder(
  shop: Shop,
  order: NewOrder,
  dueAt: number,
  random: Random,
): Promise<Intent> {
  const { urls } = shop;
  const intent: Intent = { note: order.note, startedAt: performance.now(), calls: [], setbacks: [] };
  const key = `key of ${order.note}`;
  const options = {
    none: {},
    argument: { key },
    header: { headers: { "idempotency-key": key } },
  }[random.pick(KEY_PLACES)];
  const inTime = (): boolean => performance.now() - intent.startedAt < GIVE_UP_MS;

  /** Tries server after server until there is a final answer. */
  async function send(firstServer: number): Promise<Omit<Call, "tookMs">> {
    let timeoutMs = FIRST_TIMEOUT_MS;
    for (let server = firstServer; inTime(); server++) {
      let waitMs = RETRY_MS;
      try {
        const url = urls[server % urls.length] as string;
        const { data, errors } = await createOrder(url, order, { ...options, timeoutMs });
        if (data?.createOrder) return { id: data.createOrder.id };
        const error = errors?.[0]?.extensions;
        if (!error?.retryable) return { refusal: JSON.stringify(errors ?? data) };
        intent.setbacks.push(error.code);
        waitMs = error.retryAfterMs ?? waitMs;
      } catch (error) {
        const { code = "invalid response" } = error as NodeJS.ErrnoException;
        intent.setbacks.push(code);
        if (code === "ETIMEDOUT") timeoutMs *= 2;
      }
      await sleep(waitMs);
    }
    return {};
  }

  async function click(server: number, since: number): Promise<void> {
    shop.openCalls++;
    intent.calls.push({ ...(await send(server)), tookMs: performance.now() - since });
    shop.openCalls--;
  }

  const server = random.below(urls.length);
  const habit = random.pick(HABITS);
  await Promise.all([click(server, dueAt), habit === "double-click" && click(server + 1, dueAt)]);
  if (habit === "reload") {
    await sleep(random.below(MAX_RELOAD_MS));
    if (inTime()) await click(server + 1, performance.now());
  }
  return intent;
}
