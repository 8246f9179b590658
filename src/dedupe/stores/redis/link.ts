import { hash } from "node:crypto";
import calculateSlot from "cluster-key-slot";
import type { Cluster, Redis } from "ioredis";
import type { Reply } from "./operations.js";
import { SCRIPT } from "./script.js";

export type Client = Redis | Cluster;

export const isCluster = (client: Client): client is Cluster => client.isCluster;

/** A way to run the script, and what the batcher must know of the topology behind it. */
export interface Link {
  run(keys: readonly string[], args: readonly string[]): Promise<Reply[]>;
  /** Operations may share a script call only if their keys have the same slot. */
  slotOf(key: string): number;
  /** Names the server that has the slot now. */
  serverOf(slot: number): string;
  /** Called while a server is silent, or with its refusal of an operation: its role may have moved. */
  suspect(refusal?: Error): void;
  /** Whether the client is closed, and will not reconnect by itself. */
  ended(): boolean;
}

function scriptRunner(client: Client): Link["run"] {
  const sha = hash("sha1", SCRIPT);
  return (keys, args) =>
    client.evalsha(sha, keys.length, ...keys, JSON.stringify(args)).catch((error: Error) => {
      if (!error.message.startsWith("NOSCRIPT")) throw error;
      return client.eval(SCRIPT, keys.length, ...keys, JSON.stringify(args));
    }) as Promise<Reply[]>;
}

export function linkTo(client: Client, sharded = false): Link {
  const run = scriptRunner(client);
  const ended = (): boolean => client.status === "end";
  if (isCluster(client)) {
    return {
      run,
      ended,
      slotOf: (key) => calculateSlot((client.options.keyPrefix ?? "") + key),
      serverOf: (slot) => client.slots[slot]?.[0] ?? "",
      // A frozen master closes no connection, so ioredis has no reason of its own to look for its successor.
      suspect: (refusal) => {
        if (!refusal && client.status === "ready") client.refreshSlotsCache();
      },
    };
  }
  return {
    run,
    ended,
    slotOf: (key) => (sharded ? calculateSlot((client.options.keyPrefix ?? "") + key) : 0),
    serverOf: () => "",
    // ioredis stays on a demoted master until it reconnects. It cannot apply `reconnectOnError`
    // itself, since a refusal comes inside a successful reply.
    suspect: (refusal) => {
      if (!refusal?.message.includes("READONLY") || client.status !== "ready") return;
      if (client.options.sentinels || client.options.reconnectOnError?.(refusal)) client.disconnect(true);
    },
  };
}
