// The PostgreSQL store on a server of its own, which is locked down, restarted and cut off.
import { chmodSync, chownSync, copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import type { Store } from "../../src/dedupe/stores/store.js";
import { LOOPBACK } from "../support/ports.js";
import { countLockWaiters, lockWaiters, type Postgres, query, startPostgres } from "../support/postgres.js";
import { missing, postgresUser } from "../support/programs.js";
import { startProxy } from "../support/proxy.js";
import { loopbackCertificate } from "../support/redis.js";
import { until } from "../support/until.js";
import { atOnce, holdOn, keep, LONG_MS, owned, statesOf, take, untilFree } from "./holds.js";
import { holding, sessionsIn, storeIn } from "./postgres-stores.js";

const SHORT = { timeoutMs: 300 };

/** A busy machine may miss a short deadline, above all while the table is created. */
const untilAnswering = (store: Store) => until(() => statesOf(store, ["any"]));

describe.skipIf(missing("postgres"))("the PostgreSQL store", () => {
  let server: Postgres;
  let url: string;
  beforeAll(async () => {
    server = await startPostgres({ args: ["-c", "fsync=off"] });
  });
  afterAll(() => server.stop());
  const newDatabase = async () => {
    url = await server.createDatabase();
    return url;
  };

  test("refuses at once while the server is down, and has its keys after the restart", async () => {
    const store = storeIn(await newDatabase());
    await keep(store, await take(store, ["kept"]), Infinity, "order");
    const running = await take(store, ["running"]);
    await server.stop();
    await expect(take(store, ["a"])).rejects.toThrow("ECONNREFUSED");
    expect(await atOnce(take(store, ["a"]))).toBe("rejected");
    await server.restart();
    await untilAnswering(store);
    expect(await store.renew(running)).toBe(true);
    expect(await statesOf(store, ["kept", "a"])).toEqual(["kept", "free"]);
  });

  test("loses no call to a connection that ends while it is idle, or in the middle of a statement", async () => {
    const store = storeIn({ connectionString: await newDatabase(), application_name: "store" });
    const end = () =>
      query(url, "select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'store'");
    await take(store, ["a"]);
    await end();
    await take(store, ["b"]);
    const commit = await holding(url, "lock table dedupe.dedupe_store");
    const taking = take(store, ["c"]);
    await lockWaiters(url, 1);
    await end();
    await commit();
    expect(await store.renew(await taking)).toBe(true);
  });

  test("loses no call to a reply that is lost with its connection", async () => {
    const proxy = await owned(startProxy(server.port));
    const store = storeIn(proxy.reroute(await newDatabase()));
    await take(store, ["a"]);
    proxy.dropResponseTo(/doomed/);
    expect(await store.renew(await take(store, ["doomed"]))).toBe(true);
  });

  test("gives a half-open connection up, and frees the keys of the call that it had to refuse", async () => {
    const proxy = await owned(startProxy(server.port));
    const store = storeIn(proxy.reroute(await newDatabase()), SHORT);
    await untilAnswering(store);
    proxy.freeze();
    await expect(take(store, ["a"])).rejects.toThrow("PostgreSQL did not answer within 300 ms.");
    expect(await atOnce(take(store, ["b"]))).toBe("rejected");
    await untilAnswering(store);
    await untilFree(store, ["a", "b"]);
  });

  test("does not trust its connection after the process has been frozen for minutes", async () => {
    const proxy = await owned(startProxy(server.port));
    const store = storeIn(proxy.reroute(await newDatabase()));
    await take(store, ["a"]);
    proxy.freeze();
    vi.setSystemTime(Date.now() + 600_000);
    onTestFinished(() => void vi.useRealTimers());
    expect(await store.renew(await take(store, ["b"]))).toBe(true);
  });

  test("leaves no session waiting behind a lock on its table", async () => {
    const store = storeIn({ connectionString: await newDatabase(), application_name: "store" }, SHORT);
    await untilAnswering(store);
    const commit = await holding(url, "lock table dedupe.dedupe_store");
    await until(() =>
      take(store, ["a"]).then(
        () => false,
        ({ message }) => message.includes("lock timeout"),
      ),
    );
    await until(async () => (await countLockWaiters(url)) === 0);
    await until(async () => (await sessionsIn(url)).filter((name) => name === "store").length === 1);
    await commit();
    await untilFree(store, ["a"]);
  });

  test("takes a pause of its own process for no outage", async () => {
    const store = storeIn(await newDatabase(), { timeoutMs: 1000 });
    await untilAnswering(store);
    const sent = take(store, ["a"]);
    await new Promise(setImmediate);
    const queued = take(store, ["b"]);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2100);
    await Promise.all([sent, queued]);
    expect(await statesOf(store, ["a", "b"])).toEqual(["running", "running"]);
  });

  test("looks for the new primary when its server takes no more writes", async () => {
    let connections = 0;
    const onConnect = (client) => client.query(`set default_transaction_read_only = ${++connections === 1}`);
    await take(storeIn(await newDatabase()), ["created"]);
    const store = storeIn({ connectionString: url, onConnect });
    await expect(take(store, ["a"])).rejects.toThrow("read-only transaction");
    await take(store, ["a"]);
    expect(connections).toBe(2);
  });

  test("passes a refusal on without the stored result", async () => {
    const store = storeIn(await newDatabase());
    await take(store, ["created"]);
    await query(url, "alter table dedupe.dedupe_store add constraint no_results check (result is null)");
    const error = await keep(store, holdOn(["private"]), LONG_MS, "order").catch((thrown) => thrown);
    expect(error.message).toContain("no_results");
    expect(JSON.stringify({ ...error, message: error.message, cause: error.cause })).not.toContain("private");
  });

  test("logs in with a client certificate and a password function, which it asks anew for each connection", async () => {
    const [{ data_directory: data }] = await query<{ data_directory: string }>(
      await newDatabase(),
      "show data_directory",
    );
    const { cert, key } = loopbackCertificate();
    const user = postgresUser();
    for (const [from, name] of [
      [cert, "server.crt"],
      [key, "server.key"],
    ]) {
      copyFileSync(from, join(data, name));
      chmodSync(join(data, name), 0o600);
      if (user) chownSync(join(data, name), user.uid, user.gid);
    }
    const rules = ["host all postgres all trust", "hostssl all app all scram-sha-256 clientcert=verify-ca"];
    writeFileSync(join(data, "pg_hba.conf"), rules.join("\n"));
    for (const sql of [
      "create role app login superuser password 'first'",
      "alter system set ssl = on",
      "alter system set ssl_ca_file = 'server.crt'",
    ])
      await query(url, sql);
    await server.restart();

    let password = "first";
    const store = storeIn({
      host: LOOPBACK,
      port: server.port,
      database: new URL(url).pathname.slice(1),
      user: "app",
      password: async () => password,
      ssl: { ca: readFileSync(cert), cert: readFileSync(cert), key: readFileSync(key) },
    });
    await take(store, ["a"]);
    await query(
      url,
      "alter role app password 'second'; select pg_terminate_backend(pid) from pg_stat_activity where usename = 'app'",
    );
    await until(async () => (await sessionsIn(url)).length === 0);
    await expect(take(store, ["b"])).rejects.toThrow("password authentication failed");
    password = "second";
    await until(() => take(store, ["b"]));
  });
});
