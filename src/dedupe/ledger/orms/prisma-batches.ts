// Prisma runs a batch, `$transaction([...])`, in a new transaction on another connection, even if its queries
// were made from `tx`. Their writes would commit without the call's keys. So a batch joins the ledger's
// transaction, or is refused. Prisma has no public way to do either: its own names are all in this file.
import { hasMethods } from "../../options.js";
import type { Body } from "../driver.js";

/** A Prisma client, by its shape. The type of `tx` is taken from its last overload of `$transaction`. */
export interface PrismaClient<Transaction> {
  $transaction(body: (tx: Transaction) => Promise<unknown>, options?: { timeout?: number }): Promise<unknown>;
}

interface Extensible {
  readonly $parent?: unknown;
  readonly _extensions?: object;
  $extends?(extension: object): Extensible | undefined;
}

/** What a query extension is given. */
export interface Operation {
  readonly args: unknown;
  readonly __internalParams?: { readonly transaction?: { readonly kind: string } };
  query(args: unknown): PromiseLike<unknown>;
}

/**
 * Runs after the user's extensions. The usual one for row-level security puts each query in a batch, behind
 * a statement that sets the tenant. That statement is out of our reach, and the query must not run without it.
 * Merely by being there, this also keeps the queries of `tx` out of a batch of the outer client.
 */
async function refuseBatched({ args, query, __internalParams }: Operation): Promise<unknown> {
  if (__internalParams?.transaction?.kind !== "batch") return query(args);
  throw new Error(
    "prismaLedger: a client extension moves each query into a $transaction([...]) of its own, where it would commit without the call's keys. Pass the client without that extension. For row-level security, start the callback with tx.$executeRaw`SELECT set_config(..., true)`.",
  );
}

const REFUSING_BATCHED = { query: { $allOperations: refuseBatched } };

/** The client with our extension, and then `last`. A mock may have no `$extends`. */
function extend(prisma: Extensible, last?: object): object {
  const guarded = prisma.$extends?.(REFUSING_BATCHED);
  const extended = last ? guarded?.$extends?.(last) : guarded;
  // An extension that replaces a model's method calls the original through `$parent`, and must not meet itself there.
  return extended ? Object.create(extended, { _appliedParent: { value: prisma.$parent } }) : prisma;
}

/** By `_extensions`, which tells real clients apart even behind a proxy that picks one for each tenant. */
const extendedClients = new WeakMap<object, object>();

/** Extending a client takes as long as a query. */
function extendOnce(prisma: Extensible): object {
  const key = prisma._extensions;
  if (!key) return extend(prisma);
  const extended = extendedClients.get(key) ?? extend(prisma);
  extendedClients.set(key, extended);
  return extended;
}

/** The client's `transactionOptions.timeout`, or Prisma's default. */
export const timeoutOf = (prisma: object): number =>
  Object(prisma)._engineConfig?.transactionOptions?.timeout ?? 5000;

/** Opens a transaction whose queries no extension can take out of it. */
export function openTransaction<Tx>(
  prisma: PrismaClient<Tx>,
  body: Body<Tx>,
  { extension, timeout }: { extension?: object; timeout?: number } = {},
): Promise<unknown> {
  const client = extension ? extend(prisma as Extensible, extension) : extendOnce(prisma as Extensible);
  // The user's own method, since a proxy around the client may have replaced it.
  return prisma.$transaction.call(client, body, timeout === undefined ? undefined : { timeout });
}

interface PrismaPromise {
  requestTransaction(transaction: unknown): PromiseLike<unknown>;
}

/** The `tx` of a Prisma that can nest transactions. */
interface Nesting {
  $transaction(body: (tx: Nesting) => unknown, options?: unknown): Promise<unknown>;
  /** Calls back with Prisma's handle of the transaction. */
  _createPrismaPromise(run: (transaction: unknown) => Promise<unknown>): PromiseLike<unknown>;
}

/** Runs the queries one after another in `tx`, whichever client has made them. */
async function runBatch(tx: Nesting, queries: readonly PrismaPromise[]): Promise<unknown> {
  if (!queries.every((query) => hasMethods(query, "requestTransaction")))
    throw new TypeError("tx.$transaction([...]) takes only Prisma's own queries. Do not await them first.");
  return tx._createPrismaPromise(async (transaction) => {
    const results: unknown[] = [];
    for (const query of queries) results.push(await query.requestTransaction(transaction));
    return results;
  });
}

const hasFailedBatch = new WeakSet<object>();

/**
 * Runs the body of a transaction, which fails if a batch in it has. Rolling a batch back also undoes any other
 * query that ran meanwhile, and that query has reported a success.
 */
export async function failingWithBatches<Tx extends object>(tx: Tx, body: Body<Tx>): Promise<unknown> {
  const value = await body(tx);
  if (!hasFailedBatch.has(tx)) return value;
  throw new Error(
    "prismaLedger: a tx.$transaction([...]) failed, so the transaction around it was rolled back. To catch its error and go on, use tx.$transaction(async (tx) => ...).",
  );
}

/** `tx`, with batches that run in a nested transaction. So each is still all or nothing. */
export function nestingBatches<Tx extends object>(tx: Tx): Tx {
  if (!hasMethods(tx, "$transaction")) return tx;
  const outer = tx as Nesting;
  // Prisma refuses two nested transactions at once.
  let lastBatch: Promise<unknown> = Promise.resolve();
  function $transaction(work: PrismaPromise[] | Body<Nesting>, options?: unknown): Promise<unknown> {
    if (typeof work === "function")
      return outer.$transaction(
        (inner) => failingWithBatches(inner, () => work(nestingBatches(inner))),
        options,
      );
    const batch = lastBatch.then(() => outer.$transaction((inner) => runBatch(inner, work), options));
    lastBatch = batch.catch(() => hasFailedBatch.add(tx));
    return batch;
  }
  return new Proxy(tx, {
    get: (target, name) => (name === "$transaction" ? $transaction : Reflect.get(target, name)),
  });
}
