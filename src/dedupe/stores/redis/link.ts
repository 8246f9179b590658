import { hash } from "node:crypto";
import calculateSlot from "cluster-key-slot";
import type { Connection } from "./connection.js";
import type { Reply } from "./operations.js";
import { SCRIPT } from "./script.js";

/** A way to run the script, and what the batcher must know of the topology behind it. */
export interface Link extends Pick<Connection, "serverOf" | "suspect" | "ended" | "isReplyError"> {
  run(keys: readonly string[], args: readonly string[]): Promise<Reply[]>;
  /** Operations may share a script call only if their keys have the same slot. */
  slotOf(key: string): number;
}

export interface LinkOptions {
  /** Whether keys lie in slots, on a Cluster or behind one address. */
  readonly sharded: boolean;
  /** Called with advice when Redis's answer shows that it has slots which the store does not follow. */
  onWrongSlots(advice: string): void;
}

export const SLOTS_ADVICE: string =
  "This Redis splits its keys into slots, so it refuses most calls. If one address serves all slots, set sharded: true (REDIS_MODE=sharded). Otherwise use a Cluster client (REDIS_MODE=cluster).";

export function linkTo(connection: Connection, { sharded, onWrongSlots }: LinkOptions): Link {
  const { evaluate, keyPrefix, serverOf, suspect, ended, isReplyError } = connection;
  const sha = hash("sha1", SCRIPT);

  function explain(error: Error): never {
    if (!connection.isCluster && /^(ERR )?(CROSSSLOT|MOVED) /.test(error.message)) {
      error.message += `. ${SLOTS_ADVICE}`;
      onWrongSlots(SLOTS_ADVICE);
    }
    throw error;
  }

  return {
    serverOf,
    suspect,
    ended,
    isReplyError,
    slotOf: (key) => (sharded ? calculateSlot(keyPrefix + key) : 0),
    run(keys, args) {
      const argument = JSON.stringify(args);
      return evaluate("evalsha", sha, keys, argument).catch((error: Error) =>
        error.message.startsWith("NOSCRIPT") ? evaluate("eval", SCRIPT, keys, argument) : explain(error),
      ) as Promise<Reply[]>;
    },
  };
}
