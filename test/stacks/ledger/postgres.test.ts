// PostgreSQL under a SERIALIZABLE default, the order of its row locks, and what it writes to its log.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { PG } from "../../ledger/stack.js";
import { retrying } from "../../ledger/suite/races.js";
import { ownRig } from "../../ledger/suite/rig.js";
import { newDatabase } from "../../support/database.js";
import { lockWaiters, type Postgres, query, startPostgres, turnedAway } from "../../support/postgres.js";
import { missing } from "../../support/programs.js";
import { until } from "../../support/until.js";
import { stacksOn } from "./stacks.js";

const TEA = 'replay(item: "tea")';

describe.skipIf(missing("postgres")).each(stacksOn("postgres"))("$name under SERIALIZABLE", (stack) => {
  async function serializable(t) {
    const url = await newDatabase("postgres");
    const name = new URL(url).pathname.slice(1);
    await query(url, `alter database ${name} set default_transaction_isolation = serializable`);
    return ownRig(t, stack, { url });
  }

  test("commits 160 distinct orders, at that level, and replays them", async (t) => {
    const rig = await serializable(t);
    const finish = async (tx) =>
      (await rig.raw(tx, "select current_setting('transaction_isolation') as level"))[0].level;

    for (const { call } of [rig.server(), rig.server()]) {
      const lane = async (_, lane) => {
        const answers = [];
        for (let order = 0; order < 20; order++) {
          answers.push(
            await call(`keyedListed(item: "${lane} ${order}", key: "${lane} ${order}")`, { finish }),
          );
        }
        return answers;
      };
      expect((await Promise.all(Array.from({ length: 8 }, lane))).flat()).toEqual(
        Array(160).fill("serializable"),
      );
    }
    expect(await rig.sales()).toHaveLength(160);
  });

  test("commits distinct edits of a ttlMs 0 field, on a table that is small enough to scan", async (t) => {
    const rig = await serializable(t);
    await rig.call(TEA);
    await rig.exec("analyze dedupe_claims");
    const edits = [];
    for (const item of ["a", "b", "c"]) edits.push(await rig.holdOpen(`mutex(item: "${item}")`));

    for (const { end } of edits) expect(await end("edited")).toBe("edited");
  });

  test.for(["at its commit", "in a statement"])(
    "tells a callback that fails to serialize %s to retry",
    async (where, t) => {
      const rig = await serializable(t);
      await rig.exec("create table stock (n int); insert into stock values (0)");
      const skew = (wait) => async (tx) => {
        await rig.raw(tx, "select count(*)::int from sales");
        await wait?.();
        if (where === "in a statement") await rig.raw(tx, "update stock set n = n + 1");
        return "sold";
      };
      const loser = await rig.pause((wait) => rig.call(TEA, { finish: skew(wait) }));
      expect(await rig.call('replay(item: "jam")', { finish: skew(undefined) })).toBe("sold");

      expect(await loser.end()).toBe("DEDUPE_UNAVAILABLE");
      expect([await rig.call(TEA), await rig.sales()]).toEqual(["tea #3", ["jam", "tea"]]);
    },
  );

  test("gives a duplicate that waited for the first commit its result, or tells it to retry", async (t) => {
    const rig = await serializable(t);
    const first = await rig.holdOpen(TEA);
    const duplicate = rig.call(TEA);
    await turnedAway(rig.url);

    expect(await first.end("first")).toBe("first");
    expect(["first", "DUPLICATE_IN_PROGRESS"]).toContain(await duplicate);
    expect([await rig.call(TEA), await rig.sales()]).toEqual(["first", ["tea"]]);
  });
});

// A deadlock would only slow a race between crossed keys, since the ledger retries it. So this looks at the locks.
test.skipIf(missing("postgres")).for(["[1, 2]", "[2, 1]"])(
  "a call for the seats %s locks no later row while it waits for the first",
  async (seats, t) => {
    const rig = await ownRig(t, PG);
    const book = () => rig.call(`seats(item: "row", seats: ${seats})`, { finish: () => "sold" });
    await book();
    const [first, last] = (await rig.claims()).map(({ digest }) => digest).sort();
    await rig.exec("update dedupe_claims set expires_at = 0");
    const tryLock = (digest) =>
      rig.exec("select digest from dedupe_claims where digest = ? for update skip locked", [digest]);

    await rig.exec("begin");
    await tryLock(first);
    const answer = retrying(book);
    await lockWaiters(rig.url, 1);
    const free = await tryLock(last);
    await rig.exec("rollback");

    expect([free, await answer]).toEqual([[{ digest: last }], "sold"]);
  },
);

describe.skipIf(missing("postgres"))("PostgreSQL's log", () => {
  let postgres: Postgres;
  beforeAll(async () => {
    postgres = await startPostgres({ args: ["-c", "fsync=off"] });
  });
  afterAll(() => postgres.stop());

  test.for(stacksOn("postgres"))(
    "has no stored result after a failed commit through $name",
    async (stack, t) => {
      const rig = await ownRig(t, stack, { url: await postgres.createDatabase() });
      await rig.exec("create table late (n int unique deferrable initially deferred)");
      const from = postgres.log().length;
      const failing = (statement) => async (tx) => {
        await rig.raw(tx, statement).catch(() => {});
        return "card-4242";
      };
      // The first fails at the COMMIT, and the second at the statement that stores the result.
      for (const statement of ["insert into late values (1), (1)", "select 1 / 0"]) {
        expect(await rig.call(TEA, { finish: failing(statement) })).not.toContain("card-4242");
      }
      await rig.exec("select end_of_test").catch(() => {});
      const log = await until(
        () => postgres.log().includes("end_of_test", from) && postgres.log().slice(from),
      );

      expect(log).toMatch(/late_n_key/);
      expect(log).not.toContain("card-4242");
      expect(await rig.sales()).toEqual([]);
    },
  );
});
