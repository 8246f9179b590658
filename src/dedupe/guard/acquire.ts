import type { Call } from "../call/call.js";
import { newOwner } from "../owner.js";
import { unavailable } from "../rejections.js";
import { sleep } from "../sleep.js";
import { freeing, type Hold, type Records } from "../stores/store.js";
import { isValid, type Permit } from "./permit.js";

/** How often to ask again after a quorum's split vote, or a grant that came too late to use. */
const MAX_RETRIES = 6;
const RETRY_JITTER_MS = 10;

/** The records that stand in a call's way. */
export interface Blocked {
  readonly records: Records;
  /** The call only read its keys, because an earlier call of this process waits for one of them. */
  readonly onlyRead?: boolean;
}

function newHold({ identity, settings }: Call): Hold {
  return {
    keys: identity.keySet,
    owner: newOwner(),
    fingerprint: identity.fingerprint,
    leaseMs: settings.leaseMs,
  };
}

/** What `onOutage` says. A call that proceeds gets a hold, so that its success is kept if the store is back by then. */
export function afterOutage(call: Call, error: unknown, hold: Hold = newHold(call)): Permit {
  call.report({ type: "storeError", operation: "acquire", error });
  if (!call.rule.proceeds) throw unavailable("store");
  call.report({ type: "proceeded", error });
  return { hold };
}

/** Asks the store for all of the call's keys. */
export async function acquire(call: Call): Promise<Permit | Blocked> {
  const { store } = call.settings;
  for (let retries = 0; ; retries++) {
    const hold = newHold(call);
    const grant = { hold, askedAt: performance.now() };
    try {
      const acquisition = await store.acquire(hold, call.waitMs > 0);
      if (!acquisition.granted) {
        if (!acquisition.split || retries === MAX_RETRIES) return acquisition;
        await sleep(Math.random() * RETRY_JITTER_MS * (retries + 1));
      } else if (isValid(grant)) {
        return { hold, grant };
      } else {
        await store.settle(hold, freeing(hold.keys));
        if (retries === MAX_RETRIES)
          throw new Error("The store's grants arrive after their lease has run out.");
      }
    } catch (error) {
      return afterOutage(call, error, hold);
    }
  }
}
