// A payment flow for the tests of steps: one charge at a provider that honours keys, and then a sale.
import { claimOf } from "../../../src/dedupe/index.js";
import { fail, type Rig } from "./rig.js";

export const pay = ({ item = "tea", card = "visa", key = "k" } = {}): string =>
  `pay(item: "${item}", card: "${card}", key: "${key}")`;

export const TIMEOUT = { charge: () => fail("timed out") };

/** A call's context may bring `charge(step)`, `stepOptions`, `between(claim)` and the rig's `finish(tx)`. */
export function payments(rig: Rig) {
  const keys: string[] = [];

  async function resolve({ item }, info, { charge, stepOptions, between, finish }) {
    const claim = claimOf(info);
    const send = (step) => {
      keys.push(step.key);
      return charge ? charge(step) : `charge ${new Set(keys).size}`;
    };
    const charged = await claim.step("charge", send, stepOptions);
    await between?.(claim);
    return [charged, await rig.sell(info, item, finish)];
  }

  const server = (options?: object) => rig.server({ resolve, ...options });
  return {
    /** The key of every request that reached the provider. */
    keys,
    server,
    call: (field: string, context?: object) => server().call(field, context),
    unfinished: (options = { olderThanMs: 0 }) => server().dedupe.unfinished(options),
  };
}

export async function decline(claim): Promise<never> {
  await claim.abandon();
  return fail("declined");
}

/** Moves the attempts into the past, since the database's clock cannot be moved on. */
export function ageAttempts(rig: Rig, ms: number): Promise<void> {
  return rig.exec(`update dedupe_steps set started_at = started_at - ${ms}`);
}
