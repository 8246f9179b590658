// The ledger's protocol is written once, yet must run on two kinds of driver. Most are asynchronous, but
// better-sqlite3's group commit must not yield to the event loop between two statements. So the body of
// a transaction is a generator: read `yield*` as `await`. The driver picks `runAsync` or `runSync`.

export type Program<T> = Generator<unknown, T, unknown>;

export type Awaitable<T> = T | PromiseLike<T>;

/** Inside a program: the value, once it is there. */
export function* awaited<T>(value: Awaitable<T>): Program<T> {
  return (yield value) as T;
}

export async function runAsync<T>(program: Program<T>): Promise<T> {
  let next = program.next();
  while (!next.done) {
    let value: unknown;
    try {
      value = await next.value;
    } catch (error) {
      next = program.throw(error);
      continue;
    }
    next = program.next(value);
  }
  return next.value;
}

/** For a program that waits for no promise. */
export function runSync<T>(program: Program<T>): T {
  let next = program.next();
  while (!next.done) next = program.next(next.value);
  return next.value;
}
