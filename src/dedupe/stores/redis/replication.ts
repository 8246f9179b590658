import type { Connection, SideConnection } from "./connection.js";
import type { Link } from "./link.js";
import type { Reply } from "./operations.js";
import { SCRIPT } from "./script.js";

export interface ReplicationOptions {
  readonly minReplicas: number;
  /** How long WAIT may block. */
  readonly waitMs: number;
}

/**
 * A link whose calls succeed only once enough replicas have their writes.
 *
 * WAIT blocks its connection, so `side` is used for nothing else. WAIT also speaks only for the
 * master at the end of that connection, which during a failover need not be the one that granted
 * the lock. So the store confirms a lock by renewing it here: the renewal proves that this master
 * has the lock, and the WAIT behind it that the replicas do.
 */
export function replicatedLink(
  main: Connection,
  side: SideConnection,
  { minReplicas, waitMs }: ReplicationOptions,
): Link {
  async function runAndWait(keys: readonly string[], args: readonly string[]): Promise<Reply[]> {
    // EVAL, because a retry after NOSCRIPT would land behind the WAIT.
    const [replies, replicas] = await Promise.all([
      side.evaluate("eval", SCRIPT, keys, JSON.stringify(args)),
      side.wait(minReplicas, waitMs),
    ]);
    if (Number(replicas) < minReplicas) {
      throw new Error(`Only ${replicas} of the ${minReplicas} required Redis replicas confirmed the lock.`);
    }
    return replies as Reply[];
  }

  return {
    async run(keys, args) {
      const replies = await runAndWait(keys, args);
      if (!replies.some((reply) => Number(reply) === 0)) return replies;
      // A lock was not found. The user may have moved their client with select(), so follow it and look again.
      return main
        .database()
        .then((database) => side.select(database))
        .then(
          () => runAndWait(keys, args),
          () => replies,
        );
    },
    slotOf: () => 0,
    serverOf: () => "",
    suspect: side.suspect,
    ended: side.ended,
    isReplyError: main.isReplyError,
  };
}
