// What the store needs of a Redis client. ioredis.ts and node-redis.ts each provide it for one library.

/** Runs Lua. The keys are given without the client's own prefix. */
export type Evaluate = (
  command: "eval" | "evalsha",
  script: string,
  keys: readonly string[],
  argument: string,
) => Promise<unknown>;

/** The user's client. */
export interface Connection {
  readonly isCluster: boolean;
  /** What the client is set to put in front of every key. */
  readonly keyPrefix: string;
  /** Whether it is a Sentinel client that stays on the old master after a failover. */
  readonly slowFailover: boolean;
  readonly evaluate: Evaluate;
  /** Tells an error that Redis sent from one of the network or the client. */
  isReplyError(error: Error): boolean;
  isReady(): boolean;
  /** Whether the client is closed, and will not reconnect by itself. */
  ended(): boolean;
  /** Calls `listener` each time that the client has connected, or has closed. The returned function stops that. */
  on(event: "ready" | "end", listener: () => void): () => void;
  /** Names the server that has the slot now. */
  serverOf(slot: number): string;
  /** Called while a server is silent, or with its refusal of an operation: its role may have moved. */
  suspect(refusal?: Error): void;
  /** One function for each master, which asks for its INFO. */
  masters(): (() => Promise<string>)[];
  /** The number of the database in use, which `select()` may have changed. */
  database(): Promise<number>;
  /** Opens a second connection to the same place. `onMessage` is given the channel of each message. */
  openSide(onMessage?: (channel: string) => void): SideConnection;
}

/**
 * A connection of the store's own, for SUBSCRIBE or WAIT, which would hold up the user's commands.
 * It never sends a command again after reconnecting: a WAIT on a new connection confirms no write.
 */
export interface SideConnection {
  readonly evaluate: Evaluate;
  /** Resolves with the number of replicas that have this connection's writes. */
  wait(replicas: number, timeoutMs: number): Promise<unknown>;
  select(database: number): Promise<unknown>;
  /** Channels are given in full: no client adds its key prefix to them. */
  subscribe(channel: string): Promise<unknown>;
  unsubscribe(channel: string): Promise<unknown>;
  readonly suspect: Connection["suspect"];
  ended(): boolean;
  close(): void;
}
