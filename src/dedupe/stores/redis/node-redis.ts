import type { Connection, SideConnection } from "./connection.js";

/** What we use of both a node-redis client and a cluster. */
interface Common {
  readonly isOpen: boolean;
  readonly isReady?: boolean;
  /** The `keyPrefix` option, which a cluster shows in no other way. */
  readonly _keyPrefix?: string | Buffer;
  on(event: string, listener: () => void): unknown;
  off(event: string, listener: () => void): unknown;
}

interface Client extends Common {
  readonly options?: { readonly socket?: object };
  sendCommand(args: string[], options: object): Promise<unknown>;
  duplicate(overrides: object): Client;
  connect(): Promise<unknown>;
  select(database: number): Promise<unknown>;
  subscribe(channel: string, listener: (message: string, channel: string) => void): Promise<unknown>;
  unsubscribe(channel: string): Promise<unknown>;
  destroy(): void;
}

interface ClusterNode {
  readonly address: string;
}

interface Cluster extends Common {
  readonly masters: readonly ClusterNode[];
  readonly slots: readonly ({ readonly master: ClusterNode } | undefined)[];
  sendCommand(
    key: string | undefined,
    isReadonly: boolean,
    args: string[],
    options: object,
  ): Promise<unknown>;
  nodeClient(node: ClusterNode): Client | Promise<Client>;
  getRandomNode(): ClusterNode;
}

/** Overrides the user's command options that would change the types of replies, or the order of commands. */
const PLAIN = { typeMapping: {}, asap: false };

const CLIENT_EVENTS = { ready: ["ready"], end: ["end", "terminated"] };
const CLUSTER_EVENTS = { ready: ["connect"], end: ["disconnect"] };

const isCluster = (client: Client | Cluster): client is Cluster => "nodeClient" in client;

/** `sendCommand` adds no key prefix by itself. */
function scriptArgs(keyPrefix: string, keys: readonly string[], argument: string): string[] {
  return [String(keys.length), ...keys.map((key) => keyPrefix + key), argument];
}

/**
 * The side connection goes to one node, since a cluster passes each message to all of them. It does
 * not reconnect: once it has ended, the store opens another, which on a cluster may reach another node.
 */
function openSide(
  client: Client | Cluster,
  keyPrefix: string,
  onMessage?: (channel: string) => void,
): SideConnection {
  let side: Client | undefined;
  let ended = false;
  const connecting = (async (): Promise<Client> => {
    const model = isCluster(client) ? await client.nodeClient(client.getRandomNode()) : client;
    const socket = { ...model.options?.socket, reconnectStrategy: false };
    const opened = model.duplicate({ socket, clientSideCache: undefined, commandOptions: undefined });
    // A connection error also rejects the commands that it affects, and is handled there.
    opened.on("error", () => {});
    side = opened;
    if (!ended) await opened.connect();
    return opened;
  })();
  connecting.catch(() => {
    ended = true;
  });
  const send = (args: string[]): Promise<unknown> => connecting.then((open) => open.sendCommand(args, PLAIN));
  const listener = (_message: string, channel: string): void => onMessage?.(channel);
  return {
    evaluate: (command, script, keys, argument) =>
      send([command, script, ...scriptArgs(keyPrefix, keys, argument)]),
    wait: (replicas, timeoutMs) => send(["WAIT", String(replicas), String(timeoutMs)]),
    select: (database) => connecting.then((open) => open.select(database)),
    subscribe: (channel) => connecting.then((open) => open.subscribe(channel, listener)),
    unsubscribe: (channel) => connecting.then((open) => open.unsubscribe(channel)),
    suspect: () => {},
    ended: () => ended || side?.isOpen === false,
    close() {
      ended = true;
      side?.destroy();
    },
  };
}

/** Adapts what node-redis's `createClient` or `createCluster` returns. */
export function nodeRedisConnection(given: object): Connection {
  const client = given as Client | Cluster;
  const keyPrefix = String(client._keyPrefix ?? "");
  const send = (args: string[], key?: string): Promise<unknown> =>
    isCluster(client) ? client.sendCommand(key, false, args, PLAIN) : client.sendCommand(args, PLAIN);
  const infoOf = async (node: Client | Promise<Client>): Promise<string> =>
    String(await (await node).sendCommand(["INFO"], PLAIN));
  return {
    isCluster: isCluster(client),
    keyPrefix,
    slowFailover: false,
    evaluate: (command, script, keys, argument) =>
      send([command, script, ...scriptArgs(keyPrefix, keys, argument)], keyPrefix + (keys[0] ?? "")),
    // node-redis gives its errors no name. Those from Redis start with a code in capitals, such as NOPERM.
    isReplyError: (error) => /^[A-Z]{3,} /.test(error.message),
    isReady: () => client.isReady ?? client.isOpen,
    ended: () => !client.isOpen,
    on(event, listener) {
      const names = (isCluster(client) ? CLUSTER_EVENTS : CLIENT_EVENTS)[event];
      for (const name of names) client.on(name, listener);
      return () => {
        for (const name of names) client.off(name, listener);
      };
    },
    serverOf: (slot) => (isCluster(client) ? (client.slots[slot]?.master.address ?? "") : ""),
    // node-redis has no public call that makes it reconnect, or look for a new master.
    suspect: () => {},
    masters: () =>
      isCluster(client)
        ? client.masters.map((node) => () => infoOf(client.nodeClient(node)))
        : [() => infoOf(client)],
    // node-redis keeps the selected database to itself, so we ask Redis.
    database: async () => Number(String(await send(["CLIENT", "INFO"])).match(/ db=(\d+)/)?.[1]),
    openSide: (onMessage) => openSide(client, keyPrefix, onMessage),
  };
}
