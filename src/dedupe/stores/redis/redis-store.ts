import type { Warn } from "../../events.js";
import { checkOptions, integer } from "../../options.js";
import {
  type Acquisition,
  freeing,
  GRANTED,
  type Hold,
  type KeySet,
  type Owners,
  type Records,
  type Retention,
  type Store,
  type TimedRecord,
} from "../store.js";
import { auditOnConnect, withoutRepeats } from "./audit.js";
import { Batcher } from "./batcher.js";
import { connectionTo, type RedisClient } from "./client.js";
import type { Connection, SideConnection } from "./connection.js";
import { linkTo } from "./link.js";
import { OnDemand } from "./on-demand.js";
import {
  decodeAcquisition,
  decodeHeld,
  decodeRead,
  forgetOwnedOperation,
  leaseOperation,
  type Operation,
  plainOperation,
  settleOperation,
} from "./operations.js";
import { replicatedLink } from "./replication.js";
import { Subscriber } from "./subscriber.js";

export interface RedisStoreOptions {
  /** Starts the name of every key. No braces. Default "dedupe". */
  prefix?: string | undefined;
  /** How long an operation waits for Redis. Default 1000. */
  timeoutMs?: number | undefined;
  /** Grants a lock only once this many replicas have it. Not on Cluster, or with `sharded`. Default 0. */
  minReplicas?: number | undefined;
  /** For one address with slots behind it, as hosted Redis has: keys get hash tags as on Cluster. Default false. */
  sharded?: boolean | undefined;
}

class RedisStore implements Store {
  readonly outlivesProcess = true;
  readonly #connection: Connection;
  readonly #prefix: string;
  readonly #minReplicas: number;
  readonly #sharded: boolean;
  readonly #batcher: Batcher;
  readonly #subscriber: Subscriber;
  readonly #replicated: OnDemand<{ side: SideConnection; batcher: Batcher }>;
  /** One for each `open` that has not ended. */
  readonly #warners = new Set<Warn>();

  constructor(connection: Connection, options: RedisStoreOptions) {
    const { prefix = "dedupe", timeoutMs = 1000, minReplicas = 0 } = options;
    const sharded = options.sharded || connection.isCluster;
    const onWrongSlots = (advice: string): void => {
      for (const warn of this.#warners) warn("REDIS_HAS_SLOTS", advice);
    };
    this.#connection = connection;
    this.#prefix = `${prefix}:v1:`;
    this.#minReplicas = minReplicas;
    this.#sharded = sharded;
    this.#batcher = new Batcher(linkTo(connection, { sharded, onWrongSlots }), timeoutMs);
    this.#subscriber = new Subscriber(connection);
    this.#replicated = new OnDemand(() => {
      const side = connection.openSide();
      // WAIT gets half of the deadline, so that a lack of replicas is not reported as a silent master.
      const link = replicatedLink(connection, side, { minReplicas, waitMs: Math.ceil(timeoutMs / 2) });
      return { side, batcher: new Batcher(link, timeoutMs) };
    });
  }

  open(warn: Warn): () => void {
    const warnOnce = withoutRepeats(warn);
    const stops = [
      auditOnConnect(this.#connection, { minReplicas: this.#minReplicas, sharded: this.#sharded }, warnOnce),
      // Our own connections must not keep a process alive whose owner has closed the client.
      this.#connection.on("end", () => this.#closeOwnConnections()),
      this.#connection.on("ready", () => this.#batcher.reset()),
    ];
    this.#warners.add(warnOnce);
    return () => {
      for (const stop of stops) stop();
      this.#warners.delete(warnOnce);
      if (this.#warners.size === 0) this.#closeOwnConnections();
    };
  }

  acquire(hold: Hold, willWait: boolean): Promise<Acquisition> {
    const keys = this.#names(hold.keys);
    const undo = (): Operation => settleOperation(keys, hold, freeing(hold.keys));
    const { args } = leaseOperation(willWait ? "queue" : "acquire", keys, hold);
    const acquiring = this.#batcher.run({ keys, args, undo }, decodeAcquisition);
    if (this.#minReplicas === 0) return acquiring;
    return acquiring.then((answer) => (answer.granted ? this.#confirmOnReplicas(keys, hold, undo) : answer));
  }

  renew(hold: Hold): Promise<boolean> {
    return this.#batcher.run(leaseOperation("renew", this.#names(hold.keys), hold), decodeHeld);
  }

  settle(hold: Hold, retentions: readonly Retention[]): Promise<boolean> {
    return this.#batcher.run(settleOperation(this.#names(hold.keys), hold, retentions), decodeHeld);
  }

  read(keys: KeySet): Promise<Records<TimedRecord>> {
    return this.#batcher.run(plainOperation("read", this.#names(keys)), decodeRead);
  }

  async forget(keys: KeySet, owners?: Owners): Promise<void> {
    const names = this.#names(keys);
    await this.#batcher.run(
      owners ? forgetOwnedOperation(names, owners) : plainOperation("forget", names),
      decodeHeld,
    );
  }

  watch(keys: KeySet, digest: string, listener: () => void): () => void {
    const key = this.#prefixOf(keys) + digest;
    // Skip a silent server: a quorum keeps working without it, so its subscriptions would pile up unsent.
    return this.#batcher.reaches(key) ? this.#subscriber.watch(key, listener) : () => {};
  }

  #prefixOf(keys: KeySet): string {
    return this.#sharded ? `${this.#prefix}{${keys.shard()}}` : this.#prefix;
  }

  #names(keys: KeySet): string[] {
    const prefix = this.#prefixOf(keys);
    return keys.digests.map((digest) => prefix + digest);
  }

  /** Turns the master's grant into one that enough replicas have, or releases the keys and throws. */
  async #confirmOnReplicas(keys: readonly string[], hold: Hold, undo: () => Operation): Promise<Acquisition> {
    try {
      const held = await this.#replicated.get().batcher.run(leaseOperation("renew", keys, hold), decodeHeld);
      if (!held) throw new Error("The lock was gone before replicas confirmed it.");
      return GRANTED;
    } catch (error) {
      this.#batcher.post(undo());
      throw error;
    }
  }

  #closeOwnConnections(): void {
    this.#batcher.reset();
    this.#subscriber.close();
    this.#replicated.close();
  }
}

/** A store on your own ioredis or node-redis client, which stays yours to close. */
export function redisStore(client: RedisClient, options: RedisStoreOptions = {}): Store {
  const connection = connectionTo(client);
  if (typeof options !== "object" || options === null) {
    throw new TypeError("redisStore: the options must be an object.");
  }
  checkOptions("redisStore", options, {
    prefix: [
      "a string with no braces, and not empty",
      (value) => typeof value === "string" && /^[^{}]+$/.test(value),
    ],
    timeoutMs: integer(1),
    minReplicas: integer(0),
    sharded: ["true or false", (value) => typeof value === "boolean"],
  });
  if ((connection.isCluster || options.sharded) && options.minReplicas) {
    throw new TypeError(
      "redisStore: minReplicas cannot be honoured on Cluster or with sharded, where WAIT goes to any node. Use the ledger.",
    );
  }
  return new RedisStore(connection, options);
}
