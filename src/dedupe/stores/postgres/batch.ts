// Turns operations into the argument of the procedure in sql.ts, and its reply into what each of them found.
import type { KeyRecord, Records, TimedRecord } from "../store.js";

/** What to do with one key. The names are those of the procedure. */
export interface Request {
  readonly action: "acquire" | "renew" | "keep" | "release" | "forget" | "read";
  readonly digest: string;
  readonly owner?: string | undefined;
  readonly fingerprint?: string;
  /** Infinity becomes JSON's null, which the procedure takes for "never expires". */
  readonly ttl_ms?: number;
  /** In base64, since PostgreSQL's text holds no NUL, and only the characters of the database's encoding. */
  readonly result?: string | undefined;
  readonly in_ledger?: boolean | undefined;
}

/** Requests that take effect together. */
export type Operation = readonly Request[];

type StoredRecord = readonly [
  state: KeyRecord["state"],
  owner: string,
  fingerprint: string,
  result: string | null,
  inLedger: boolean,
  remainingMs: number | "Infinity",
];

export interface Reply {
  readonly found: readonly (Readonly<Record<string, StoredRecord>> | null)[];
  readonly swept: number;
}

/** How the batch has used a key so far. */
interface Use {
  /** The first round that sees all earlier writes to the key. */
  readonly round: number;
  /** Whether that round reads the key already. */
  readonly isRead: boolean;
  readonly lastWrite: Operation | undefined;
}

// Small enough that a batch holds its locks for a few milliseconds only.
const MAX_KEYS = 256;
const MAX_CHARS = 256 * 1024;

/**
 * The operations that travel in one statement.
 *
 * PostgreSQL is several times as fast on a set of rows as on one row at a time, so the procedure runs a whole
 * round of operations at once. An operation joins the first round that comes after every earlier write to one
 * of its keys. The outcome is that of running them one by one, and most batches have a single round.
 */
export class Batch {
  readonly #rounds: (Request & { operation: number })[][] = [];
  readonly #uses = new Map<string, Use>();
  #operations = 0;
  #keys = 0;
  #chars = 0;

  get isFull(): boolean {
    return this.#keys >= MAX_KEYS || this.#chars >= MAX_CHARS;
  }

  /** Returns the function that picks out of the reply what the operation found, before it changed anything. */
  add(asked: Operation): (reply: Reply) => Records<TimedRecord> {
    const operation = this.#isSureToLose(asked) ? asked.map(({ digest }) => reading(digest)) : asked;
    const round = operation.reduce(
      (last, { digest }) => Math.max(last, this.#uses.get(digest)?.round ?? 0),
      0,
    );
    this.#rounds[round] ??= [];
    for (const request of operation) {
      const { action, digest, result } = request;
      const use = this.#uses.get(digest);
      // One read serves a whole round. And a key that is listed twice is written once, as PostgreSQL demands.
      if (action === "read" ? use?.isRead && use.round === round : use?.lastWrite === operation) continue;
      this.#rounds[round].push({ operation: this.#operations, ...request });
      this.#uses.set(
        digest,
        action === "read"
          ? { round, isRead: true, lastWrite: use?.lastWrite }
          : { round: round + 1, isRead: false, lastWrite: operation },
      );
      this.#keys++;
      this.#chars += result?.length ?? 0;
    }
    this.#operations++;
    return ({ found }) => operation.map(({ digest }) => decode(found[round]?.[digest]));
  }

  toJSON(): unknown {
    return this.#rounds;
  }

  /**
   * An acquire right behind another owner's acquire of the same keys cannot win: either that one gets them, or
   * what stops it stops this one too. So it need only read, and a burst of duplicates takes two rounds in all.
   */
  #isSureToLose(operation: Operation): boolean {
    const [first] = operation;
    const rival = first?.action === "acquire" ? this.#uses.get(first.digest)?.lastWrite : undefined;
    return (
      rival?.[0]?.action === "acquire" &&
      rival[0].owner !== first?.owner &&
      rival.length === operation.length &&
      operation.every(
        ({ digest }, index) => digest === rival[index]?.digest && this.#uses.get(digest)?.lastWrite === rival,
      )
    );
  }
}

export const reading = (digest: string): Request => ({ action: "read", digest });

function decode(stored: StoredRecord | undefined): TimedRecord | undefined {
  if (!stored) return undefined;
  const [state, owner, fingerprint, result, inLedger, remainingMs] = stored;
  return {
    state,
    owner,
    fingerprint,
    result: result === null ? undefined : Buffer.from(result, "base64").toString(),
    inLedger: inLedger || undefined,
    remainingMs: Math.ceil(Number(remainingMs)),
  };
}
