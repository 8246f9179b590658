import { duplicate } from "../rejections.js";
import type { Rule } from "../schema/rules.js";
import type { Claim } from "../types.js";
import type { Call } from "./call.js";
import type { DatabaseGuard, DatabaseSession, KeysAfter } from "./database-guard.js";
import type { Lock } from "./lock.js";
import { required } from "./start-guard.js";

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
  session: DatabaseSession | undefined;
  keepsOnFailure = false;
  ended = false;
  /** With no ledger, `abandon` only frees the keys. */
  #abandoned = false;

  constructor(
    readonly call: Call,
    readonly lock: Lock,
    readonly guard: DatabaseGuard | undefined,
  ) {}

  /** `user` is the public function that needs it. */
  openSession(user: string): DatabaseSession {
    this.session ??= required(this.guard, user).open(this.call, this.lock);
    return this.session;
  }

  get keysAfter(): KeysAfter {
    return this.session?.keysAfter ?? (this.#abandoned ? "free" : "followResolver");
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
      step: async (name, callback, options): Promise<never> => {
        // A step that the resolver has left behind would open an attempt that nothing ends.
        if (this.ended)
          throw new Error(`The call to ${rule.field} has ended. Await every step inside the resolver.`);
        return this.openSession("step").step(name, callback, options) as Promise<never>;
      },
      leaveOpen: () => this.openSession("leaveOpen").leaveOpen(),
      abandon: async () => {
        if (this.guard) return this.openSession("abandon").abandon();
        this.#abandoned = true;
      },
      undo: async (callback) => this.openSession("undo").undo(callback),
    };
  }
}
