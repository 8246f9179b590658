import { createDedupe, type Dedupe, type DedupeEvent } from "../../../src/dedupe/index.js";
import { ledgerOn } from "../../../src/dedupe/ledger/ledger.js";
import type { AsyncLedger } from "../../../src/dedupe/types.js";
import type { Call } from "./call.js";
import { connectDatabase, type SimulatedTransaction } from "./database.js";
import { IDEMPOTENCY_TTL_MS, LEASE_MS, MAX_RUN_MS } from "./limits.js";
import { Actor } from "./scheduler.js";
import type { World } from "./world.js";

/** A time in which a server could not reach `service`, or could do nothing at all. */
interface Trouble {
  readonly from: number;
  readonly ms: number;
  readonly service?: Actor | undefined;
}

/** What a fault costs beyond its own length: the library waits up to this long before it tries again. */
const RETRY_MS = 100;

/** One process, with its own instance of the real library. */
export class Server extends Actor {
  readonly troubles: Trouble[] = [];
  readonly ledger: AsyncLedger<SimulatedTransaction>;
  readonly #world: World;
  #dedupe: Dedupe | undefined;
  #cut: { service: Actor; until: number } | undefined;

  constructor(world: World, name: string) {
    super(name);
    this.#world = world;
    this.ledger = ledgerOn(connectDatabase(world, this));
  }

  /** Made on first use, so that its timers are set in an event of this server's. */
  get dedupe(): Dedupe {
    if (this.#dedupe) return this.#dedupe;
    const { store, app } = this.#world;
    this.#dedupe = createDedupe<Call>({
      authorize: false,
      store: store.connect(this),
      ledger: app.hasLedger ? this.ledger : undefined,
      caller: () => "ann",
      mode: (_field, call) => call.mode,
      leaseMs: LEASE_MS,
      maxRunMs: MAX_RUN_MS,
      idempotencyTtlMs: IDEMPOTENCY_TTL_MS,
      onEvent: (event) => this.#onEvent(event),
    });
    this.#dedupe.check(app.schema);
    return this.#dedupe;
  }

  cutFrom(service: Actor, until: number): void {
    this.#cut = { service, until };
  }

  isCutFrom(service: Actor, now: number): boolean {
    return this.#cut?.service === service && now < this.#cut.until;
  }

  /** How long, at most, the faults between two moments have kept this server from the service. */
  troubledMs(service: Actor, from: number, to: number): number {
    return this.troubles
      .filter((trouble) => (trouble.service ?? service) === service)
      .filter((trouble) => trouble.from <= to && trouble.from + trouble.ms >= from)
      .reduce((sum, { ms }) => sum + ms + RETRY_MS, 0);
  }

  #onEvent(event: DedupeEvent<Call>): void {
    if (event.type === "warning" && event.code !== "STEP_OUTLIVED_ATTEMPT")
      this.#world.fail("no warning", event.message);
    // A try that `resume` runs has no call.
    else if (!("context" in event && event.context)) return;
    else if (event.type === "observed") event.context.observed = true;
    else if (event.type === "proceeded") event.context.proceeded = true;
    else if (event.type === "storeError" && event.operation === "keep") event.context.keepFailed = true;
    else if (event.type === "storeError" && /as under "off"/.test(String(event.error)))
      event.context.skippedLedger = true;
    else if (event.type === "succeeded") event.context.succeeded = true;
  }
}
