import { type Client, type Link, linkTo } from "./link.js";
import type { Reply } from "./operations.js";
import { SCRIPT } from "./script.js";

/**
 * A link whose calls succeed only once enough replicas have their writes.
 *
 * WAIT blocks its connection, so `side` is used for nothing else. WAIT also speaks only for the
 * master at the end of that connection, which during a failover need not be the one that granted
 * the lock. So the store confirms a lock by renewing it here: the renewal proves that this master
 * has the lock, and the WAIT behind it that the replicas do.
 */
export function replicatedLink(side: Client, minReplicas: number, timeoutMs: number): Link {
  return {
    ...linkTo(side),
    run: async (keys, args) => {
      // EVAL, because a retry after NOSCRIPT would land behind the WAIT.
      const [replies, replicas] = await Promise.all([
        side.eval(SCRIPT, keys.length, ...keys, JSON.stringify(args)),
        side.wait(minReplicas, timeoutMs),
      ]);
      if (Number(replicas) < minReplicas) {
        throw new Error(`Only ${replicas} of the ${minReplicas} required Redis replicas confirmed the lock.`);
      }
      return replies as Reply[];
    },
  };
}
