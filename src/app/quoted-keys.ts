// Version 0.1 took the quotes of `Idempotency-Key: "abc"` as part of the key. A retry of a call that it
// stored must still be replayed, so a quoted key is first looked up with its quotes.
import type { GraphQLSchema } from "graphql";
import { createDedupe, type Dedupe, type DedupeOptions, memoryStore } from "../dedupe/index.js";
import type { Context, HeaderKey } from "./context.js";

/** Version 0.1 refused a longer key, quotes included. */
const MAX_STORED_LENGTH = 255;

export class QuotedKeys {
  readonly #dedupe: Dedupe;
  readonly #options: DedupeOptions<Context>;
  #ledgerOnly: Dedupe | undefined;

  /** `options` are those that `dedupe` was made with. */
  constructor(dedupe: Dedupe, options: DedupeOptions<Context>) {
    this.#dedupe = dedupe;
    this.#options = options;
  }

  /** The key as it was sent if a call is stored under that, and else the key without its quotes. */
  async choose(
    { sent, key }: HeaderKey,
    call: { schema: GraphQLSchema; field: string; args: Record<string, unknown>; caller: string | undefined },
  ): Promise<string> {
    const { schema, field, args, caller } = call;
    if (this.#options.mode === "off" || caller === undefined || sent.length > MAX_STORED_LENGTH) return key;
    const owner = { caller, idempotencyKey: sent };
    const statuses = await this.#dedupe
      .inspect(field, args, owner)
      // An order goes on while Redis is down, and the ledger alone then says what is stored.
      .catch(() => this.#withoutRedis(schema).inspect(field, args, owner));
    return statuses.some(({ kind, state }) => kind === "idempotency" && state !== "free") ? sent : key;
  }

  async close(): Promise<void> {
    await this.#ledgerOnly?.close();
  }

  #withoutRedis(schema: GraphQLSchema): Dedupe {
    if (!this.#ledgerOnly) {
      this.#ledgerOnly = createDedupe({ ...this.#options, store: memoryStore(), onEvent: () => {} });
      this.#ledgerOnly.check(schema);
    }
    return this.#ledgerOnly;
  }
}
