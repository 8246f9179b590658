// Many calls at once, at several servers.
import { describe, expect, onTestFinished, test } from "vitest";
import { startCluster } from "../support/cluster.js";
import { readRows } from "../support/database.js";
import { missing } from "../support/programs.js";
import { seeded } from "../support/random.js";
import type { Server } from "../support/server.js";
import { createOrder, createUser, type NewUser, newCustomer } from "../support/shop.js";
import { DIALECTS, newDatabase, serverFor, twoServers } from "./stage.js";

const SEXES = ["FEMALE", "MALE", "OTHER"];
/** Each in two spellings. A hash tag taken from the text would send some to slots of their own. */
const NAMES = ["Ada", "{braces}", "a{b}c", "{}", "}{"].flatMap((name) => [name, ` ${name.toUpperCase()}`]);

const nameAndAge = ({ name, age }: NewUser): string => `${name.trim().toLowerCase()} ${age}`;
const ageAndSex = ({ age, sex }: NewUser): string => `${age} ${sex}`;
const KEYS: Record<string, typeof nameAndAge> = { "name,age": nameAndAge, "age,sex": ageAndSex };

/** On a busy machine, a server sheds some of so many calls. Those have not run. */
async function createUntilServed(url: string, user: NewUser) {
  const answer = await createUser(url, user);
  return answer.errors?.[0]?.extensions?.code === "SERVER_BUSY" ? createUntilServed(url, user) : answer;
}

/** Fires 600 overlapping calls at once, and checks every answer against the rows. */
async function race(servers: Server[], databaseUrl: string): Promise<void> {
  const random = seeded(1, "users");
  const users = Array.from({ length: 600 }, () => ({
    name: random.pick(NAMES),
    age: random.below(20),
    sex: random.pick(SEXES),
  }));
  const answers = await Promise.all(users.map((user) => createUntilServed(random.pick(servers).url, user)));
  const rows = await readRows<NewUser & { id: string }>(
    databaseUrl,
    "select cast(id as text) as id, name, age, sex from users",
  );

  expect(new Set(rows.map(nameAndAge)).size).toBe(rows.length);
  expect(new Set(rows.map(ageAndSex)).size).toBe(rows.length);
  expect(new Set(rows.map(({ age }) => age)).size).toBe(20);
  expect(answers.flatMap(({ data }) => data?.createUser?.id ?? []).sort()).toEqual(
    rows.map(({ id }) => id).sort(),
  );

  for (const [index, { status, data, errors }] of answers.entries()) {
    if (data?.createUser) continue;
    const { code, key } = errors?.[0]?.extensions ?? {};
    const keyOf = KEYS[`${key}`];
    expect([status, code, keyOf], JSON.stringify(errors)).toEqual([
      200,
      expect.stringMatching(/^DUPLICATE(_IN_PROGRESS)?$/),
      expect.any(Function),
    ]);
    if (keyOf && code === "DUPLICATE") expect(rows.map(keyOf)).toContain(keyOf(users[index] as NewUser));
  }
}

/** Which layers refused calls, going by the servers' logs. */
const refusers = (servers: Server[]): Set<unknown> =>
  new Set(
    servers
      .flatMap((server) => server.logs().filter(({ msg }) => msg === "rejected"))
      .map(({ source }) => source),
  );

describe.skipIf(missing("redis")).each(DIALECTS)("two servers on one Redis and %s", (dialect) => {
  test("hundreds of overlapping calls make no two users that share a key", async () => {
    const { a, b, databaseUrl } = await twoServers(dialect);
    await race([a, b], databaseUrl);
    expect(refusers([a, b])).toContain("store");
  });

  test("with Redis stopped, the indexes alone decide the same race", async () => {
    const { a, b, redis, databaseUrl } = await twoServers(dialect);
    await redis.kill();
    await race([a, b], databaseUrl);
    expect(refusers([a, b])).toEqual(new Set(["resolver"]));
  });

  test("after a wipe, a repeated call gets the same DUPLICATE, with no SQL in it", async () => {
    const { a, b, redis } = await twoServers(dialect);
    const ada = { name: "Ada", age: 36, sex: "FEMALE" };
    const repeats = [ada, { ...ada, name: " ADA", sex: "MALE" }, { ...ada, name: "Grace" }];
    const repeat = async (): Promise<unknown[]> => {
      const errors = [];
      for (const user of repeats) errors.push((await createUser(b.url, user)).errors);
      return errors;
    };
    await createUser(a.url, ada);
    const fromRedis = await repeat();
    await redis.flush();
    const fromIndexes = await repeat();

    expect(fromIndexes).toEqual(fromRedis);
    expect(fromIndexes).toMatchObject(
      [
        ["name", "age"],
        ["name", "age"],
        ["age", "sex"],
      ].map((key) => [{ extensions: { code: "DUPLICATE", key } }]),
    );
    expect(JSON.stringify(fromIndexes)).not.toMatch(/insert|unique|constraint|sqlite|users_/i);
  });
});

describe.skipIf(missing("redis", "postgres"))("three servers on a Cluster and PostgreSQL", () => {
  async function start() {
    // A busy machine must not look like a failed node.
    const [cluster, databaseUrl] = await Promise.all([
      startCluster({ nodeTimeoutMs: 15_000 }),
      newDatabase("postgres"),
    ]);
    onTestFinished(cluster.stop);
    const env = { ...cluster.env, DATABASE_URL: databaseUrl };
    const servers = await Promise.all([serverFor(env), serverFor(env), serverFor(env)]);
    const keyCounts = () => Promise.all(cluster.nodes.map((node) => node.call<number>("DBSIZE")));
    return { cluster, databaseUrl, servers, keyCounts };
  }

  test("hold the race, also for names with braces", async () => {
    const { databaseUrl, servers, keyCounts } = await start();
    await race(servers, databaseUrl);
    expect(refusers(servers)).toContain("store");
    expect(servers.map((server) => server.output()).join()).not.toContain("CROSSSLOT");
    expect(await keyCounts()).not.toContain(0);
  });

  test("spread 10,000 orders so that each master has 25 to 42% of the keys", {
    timeout: 180_000,
  }, async () => {
    const { cluster, databaseUrl, servers, keyCounts } = await start();
    const orderFor = await newCustomer(servers[0].url);
    await cluster.flush();
    let sent = 0;
    // With idempotency keys, whose records outlast the test.
    const customers = Array.from({ length: 48 }, async (_, index) => {
      while (sent < 10_000) {
        const note = `order ${sent++}`;
        await createOrder((servers[index % 3] as Server).url, orderFor(note), { key: note });
      }
    });
    await Promise.all(customers);

    expect(await readRows(databaseUrl, "select id from orders")).toHaveLength(10_000);
    const counts = await keyCounts();
    const total = counts.reduce((sum, count) => sum + count);
    // A call that met a deadline on a busy machine proceeded without its key.
    expect(total).toBeGreaterThan(9000);
    for (const count of counts)
      expect(count / total).toSatisfy((share: number) => share >= 0.25 && share <= 0.42);
  });
});
