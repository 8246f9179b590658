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
  /** Called while a server is silent, or with the text of a refusal: its role may have moved. */
  suspect(refusal?: string): void;
}

/** For a client that talks to one master. */
export const UNSHARDED = { slotOf: (): number => 0, serverOf: (): string => "" } as const;

function scriptRunner(client: Client): Link["run"] {
  const sha = hash("sha1", SCRIPT);
  return (keys, args) =>
    client.evalsha(sha, keys.length, ...keys, ...args).catch((error: Error) => {
      if (!error.message.startsWith("NOSCRIPT")) throw error;
      return client.eval(SCRIPT, keys.length, ...keys, ...args);
    }) as Promise<Reply[]>;
}

/** A second connection to the same place, whose errors reach the commands that meet them. */
export function sideConnection(client: Client): Client {
  const options = { lazyConnect: false, enableOfflineQueue: true, enableAutoPipelining: false };
  const side = isCluster(client)
    ? client.duplicate([], options)
    : client.duplicate({ ...options, autoResubscribe: true, autoResendUnfulfilledCommands: false });
  return side.on("error", () => {});
}

export function linkTo(client: Client): Link {
  const run = scriptRunner(client);
  if (isCluster(client)) {
    return {
      run,
      slotOf: (key) => calculateSlot((client.options.keyPrefix ?? "") + key),
      serverOf: (slot) => client.slots[slot]?.[0] ?? "",
      // A frozen master closes no connection, so ioredis has no reason of its own to look for its successor.
      suspect: (refusal) => {
        if (refusal === undefined && client.status === "ready") client.refreshSlotsCache();
      },
    };
  }
  return {
    run,
    ...UNSHARDED,
    // ioredis stays on a demoted master, and asks the sentinels again only when it reconnects.
    suspect: (refusal) => {
      if (client.options.sentinels && client.status === "ready" && refusal?.includes("READONLY")) client.disconnect(true);
    },
  };
}
