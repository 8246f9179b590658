// One stack's ledger on a real database, with a table of sales for the callbacks to write.
import { afterAll, afterEach, beforeAll, describe } from "vitest";
import { databaseOf } from "../../../src/dedupe/ledger/ledger.js";
import { ledgerSql } from "../../../src/dedupe/sql.js";
import { newDatabase } from "../../support/database.js";
import { missing } from "../../support/programs.js";
import { observe } from "../observer.js";
import { serverOn } from "../server.js";
import { connect, type Stack } from "../stack.js";

export type Rig = Awaited<ReturnType<typeof openRig>>;

export const unavailable = ({ dialect }: Stack): boolean => dialect !== "sqlite" && missing(dialect);

/** `tables` are the statements that make the ledger's tables. `route` gives the URL that the ORM uses. */
export async function openRig(
  stack: Stack,
  { url, connections, route = (url) => url, tables = ledgerSql(stack.dialect) } = {},
) {
  url ??= await newDatabase(stack.dialect);
  const observer = await observe[stack.dialect](url);
  for (const statement of [...tables, "create table if not exists sales (item text)"]) {
    await observer.query(statement);
  }
  const client = await connect(stack, await route(url), connections);
  const { ledger } = client;
  const servers = [];
  const gates = [];
  let callbacks = 0;

  /** Runs `next` once `work` is done, without a promise where the callback must be synchronous. */
  const after = (work, next) => (stack.synchronous ? next(work) : Promise.resolve(work).then(next));

  /** Writes a sale through `once`, and ends the callback as `finish(tx)` does. */
  function sell(info, item, finish?, options?) {
    const callback = (tx) => {
      const number = ++callbacks;
      return after(client.insert(tx, item), () => (finish ? finish(tx) : `${item} #${number}`));
    };
    return ledger.once(info, callback, options);
  }

  function server(options = {}) {
    const resolve = ({ item }, info, { finish }) => sell(info, item, finish);
    servers.push(serverOn({ ledger, resolve, ...options }));
    return servers.at(-1) as ReturnType<typeof serverOn>;
  }

  /** One call, on a server that has seen no other. */
  const call = (field: string, context?: object) => server().call(field, context);

  /**
   * Starts the call that `start(wait)` makes, and returns once that call is in `wait`. `end(value)` makes
   * `wait` resolve with the value, and gives the call's answer.
   */
  async function pause(start) {
    const [entered, ending] = [deferred(), deferred()];
    gates.push(ending);
    const answer = start((seen) => {
      entered.resolve([seen]);
      return ending.promise;
    });
    const early = answer.then((value) => Promise.reject(new Error(`The call did not pause: ${value}`)));
    const [seen] = await Promise.race([entered.promise, early]);
    return {
      seen,
      end(value?) {
        ending.resolve(value);
        return answer;
      },
    };
  }

  async function stopServers(): Promise<void> {
    for (const gate of gates.splice(0)) gate.resolve(new Error("The test has ended."));
    await Promise.all(servers.splice(0).map(({ dedupe }) => dedupe.close()));
  }

  return {
    ...client,
    stack,
    url,
    after,
    sell,
    server,
    call,
    pause,
    /** One call whose resolver is `once` with this callback. */
    once: (field: string, callback) => call(field, { resolve: (_args, info) => ledger.once(info, callback) }),
    /** Pauses a call in its resolver, before `once`. `seen` is its `info`. */
    hold: (field: string) => pause((wait) => call(field, { resolve: (_args, info) => wait(info) })),
    /** Pauses a call in its transaction, after its sale. `seen` is its `tx`. */
    holdOpen: (field: string) => pause((finish) => call(field, { finish })),
    callbacks: () => callbacks,
    exec: observer.query,
    sales: async () => (await observer.query("select item from sales order by item")).map(({ item }) => item),
    /** Without the placeholders, expired from the start, that a ledger on MySQL leaves to the sweep. */
    claims: () =>
      observer.query("select * from dedupe_claims where coalesce(expires_at, 1) > 0 order by digest"),
    async reset() {
      await stopServers();
      for (const table of ["sales", "dedupe_claims", "dedupe_steps"])
        await observer.query(`delete from ${table}`);
      callbacks = 0;
    },
    async close() {
      await stopServers();
      await Promise.all([client.close(), observer.close()]);
    },
  };
}

/** A rig that one test has to itself. Takes the test's context, and so works in concurrent tests. */
export async function ownRig({ onTestFinished }, stack: Stack, options?: object): Promise<Rig> {
  const rig = await openRig(stack, options);
  onTestFinished(() => rig.close(), 60_000);
  return rig;
}

/** For a test that the sweep's own statements would disturb. */
export function withoutSweep(ledger) {
  databaseOf(ledger).sweep = async () => 0;
  return ledger;
}

/**
 * For a file whose tests run side by side. Loading an ORM, and its first query, block the event loop for
 * seconds on a busy machine, which would outlast the transactions and timers of the tests that have begun.
 */
export function loadFirst(stacks: readonly Stack[]): void {
  beforeAll(async () => {
    for (const stack of stacks.filter((stack) => !unavailable(stack))) {
      const rig = await openRig(stack, { connections: 1 });
      await rig.raw(rig.db, "select 1");
      await rig.close();
    }
  });
}

/** Declares the suites on one stack. They share a rig, which is emptied after each test. */
export function describeStack(stack: Stack, ...suites: ((rig: Rig) => void)[]): void {
  describe.skipIf(unavailable(stack))(stack.name, () => {
    const rig = { stack } as Rig;
    beforeAll(async () => void Object.assign(rig, await openRig(stack)));
    afterEach(() => rig.reset());
    afterAll(() => rig.close());
    for (const suite of suites) suite(rig);
  });
}

function deferred() {
  let resolve = (_value) => {};
  const promise = new Promise((settle) => {
    resolve = settle;
  });
  return { promise, resolve };
}

export function fail(message = "failed"): never {
  throw new Error(message);
}
