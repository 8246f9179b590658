import type { LedgerContext } from "../ledger/protocol/once.js";
import { Session } from "../ledger/protocol/session.js";
import { duplicate } from "../rejections.js";
import type { Rule } from "../schema/rules.js";
import type { Claim } from "../types.js";
import type { Call } from "./call.js";
import type { Lock } from "./lock.js";

/** The declared spelling of a key, so that an index and the store name it alike. */
function labelFor({ entries = [] }: Rule, paths: readonly string[]): readonly string[] {
  const declared = entries.find(
    (entry) =>
      entry.paths.length === paths.length &&
      entry.paths.every(({ text, name }) => paths.includes(text) || paths.includes(name)),
  );
  return declared?.label ?? paths;
}

/** What a resolver can reach of its call: the claim for `claimOf`, and the session for `ledger.once`. */
export class Running {
  /** Undefined while the resolver has not used the ledger. */
  session: Session | undefined;
  keepsOnFailure = false;
  ended = false;

  constructor(
    readonly call: Call,
    readonly lock: Lock,
    readonly ledgerContext: LedgerContext,
  ) {}

  get ledger(): Session {
    this.session ??= new Session(this.call, this.ledgerContext);
    return this.session;
  }

  claim(): Claim {
    const { call, lock } = this;
    const { rule, identity } = call;
    const isReplayed = (): boolean => this.session?.replayed ?? false;
    return {
      get signal() {
        return lock.signal;
      },
      get replayed() {
        return isReplayed();
      },
      idempotencyKey: identity.sentKey ? identity.keys[0]?.digest : undefined,
      keep: () => {
        this.keepsOnFailure = true;
      },
      duplicate: (paths) => {
        if (!Array.isArray(paths))
          throw new TypeError('duplicate takes a list of paths, such as ["name", "age"].');
        return duplicate(rule, "resolver", paths.length > 0 ? labelFor(rule, paths) : undefined);
      },
      step: async (name, callback, options = {}): Promise<never> => {
        if (typeof callback !== "function") throw new TypeError("step takes a name and a function.");
        // A step that the resolver has left behind would open an attempt that nothing ends.
        if (this.ended)
          throw new Error(`The call to ${rule.field} has ended. Await every step inside the resolver.`);
        const send = (key: string, attemptId: string): unknown =>
          callback({ key, signal: lock.signal, attemptId });
        return this.ledger.step(name, send, options) as Promise<never>;
      },
      leaveOpen: () => this.ledger.leaveOpen(),
      abandon: () => this.ledger.abandon(),
      undo: async (callback) => {
        if (typeof callback !== "function") throw new TypeError("undo takes a function.");
        return this.ledger.undo((key) => callback({ key, signal: lock.signal }));
      },
    };
  }
}
