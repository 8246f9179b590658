// On PostgreSQL, a call that waits for another process's transaction.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test, vi } from "vitest";
import { LOCK_TIMEOUT_MS } from "../../../src/dedupe/ledger/database.js";
import { databaseOf } from "../../../src/dedupe/ledger/ledger.js";
import { PG } from "../../ledger/stack.js";
import { loadFirst, ownRig, type Rig } from "../../ledger/suite/rig.js";
import { guarded } from "../../library/harness.js";
import { newDatabase } from "../../support/database.js";
import { countLockWaiters, lockWaiters, query, turnedAway } from "../../support/postgres.js";
import { missing } from "../../support/programs.js";
import { PRISMA_POSTGRES } from "./stacks.js";

const TEA = 'replay(item: "tea")';

/** How release 0.3 locks a key: by its row alone, with no advisory lock. */
const LOCK_AS_RELEASED = `insert into dedupe_claims as claim (digest, fingerprint, expires_at) values (?, '', 0)
  on conflict (digest) do update set fingerprint = claim.fingerprint`;

/** The row that a call commits, which is then deleted with its sale. */
async function rowOf(rig: Rig, field: string) {
  await rig.call(field, { finish: () => "by the other" });
  const [row] = await rig.claims();
  await rig.exec("delete from dedupe_claims; delete from sales");
  return row;
}

// One prepares its statements and sends them together, and the other does neither.
const STACKS = [PG, PRISMA_POSTGRES];
loadFirst(STACKS);

describe.skipIf(missing("postgres")).each(STACKS)("through $name, a waiting call", (stack) => {
  test("queues for no lock, leaves the pool free, and outwaits the ledger's own timeout", async (t) => {
    const url = await newDatabase("postgres");
    const [other, rig] = [await ownRig(t, stack, { url }), await ownRig(t, stack, { url, connections: 1 })];
    const holder = await other.holdOpen(TEA);
    const answers = Promise.all(Array.from({ length: 8 }, () => rig.call(TEA)));
    await turnedAway(url);

    expect([await rig.call('replay(item: "jam")'), await countLockWaiters(url)]).toEqual(["jam #1", 0]);
    await sleep(LOCK_TIMEOUT_MS + 100);
    expect([await holder.end("first"), await answers]).toEqual(["first", Array(8).fill("first")]);
  });

  test.for([
    [0, (tries) => tries === 1],
    [300, (tries) => tries > 1 && tries < 30],
  ] as const)("gives up after a waitMs of %s", async ([waitMs, isRight], t) => {
    const rig = await ownRig(t, stack);
    const { ledger } = rig;
    const sdl = `type Mutation { write: Json @dedupe(onDuplicate: REPLAY, waitMs: ${waitMs}) }`;
    const start = (callback) =>
      guarded(sdl, { ledger, resolve: (_args, info) => ledger.once(info, callback) });
    const holder = await rig.pause((wait) => start(wait).call("write"));
    const tries = vi.spyOn(databaseOf(ledger), "transaction");

    expect(await start(() => "second").call("write")).toBe("DUPLICATE_IN_PROGRESS");
    expect(tries.mock.calls.length).toSatisfy(isRight);
    expect(await holder.end("first")).toBe("first");
  });

  test("replays what a process of release 0.3 commits", async (t) => {
    const rig = await ownRig(t, stack);
    const row = await rowOf(rig, TEA);
    await rig.exec("begin");
    await rig.exec(LOCK_AS_RELEASED, [row.digest]);
    const answer = rig.call(TEA);
    await lockWaiters(rig.url, 1);
    await turnedAway(rig.url);
    await rig.exec("update dedupe_claims set fingerprint = ?, result = ?, expires_at = ?", [
      row.fingerprint,
      row.result,
      row.expires_at,
    ]);
    await rig.exec("commit");

    expect([await answer, await rig.sales()]).toEqual(["by the other", []]);
  });

  test("is refused while a process of release 0.3 has its key, which waits in turn for ours", async (t) => {
    const rig = await ownRig(t, stack);
    const field = 'forever(item: "tea")';
    const { digest } = await rowOf(rig, field);
    await rig.exec("begin");
    await rig.exec(LOCK_AS_RELEASED, [digest]);
    expect(await rig.call(field)).toBe("DUPLICATE_IN_PROGRESS");
    await rig.exec("rollback");

    const holder = await rig.holdOpen(field);
    await rig.exec("set lock_timeout = 20");
    await expect(rig.exec(LOCK_AS_RELEASED, [digest])).rejects.toMatchObject({ code: "55P03" });
    expect(await holder.end("ours")).toBe("ours");
  });
});

describe.skipIf(missing("postgres"))("advisory locks", () => {
  test("do not tie the ledgers of two schemas together", async (t) => {
    const url = await newDatabase("postgres");
    await query(url, "create schema other");
    const first = await ownRig(t, PG, { url });
    const second = await ownRig(t, PG, { url: `${url}?options=-csearch_path%3Dother` });
    const holder = await first.holdOpen('forever(item: "tea")');

    expect([await second.call('forever(item: "tea")'), await holder.end("first")]).toEqual([
      "tea #1",
      "first",
    ]);
  });

  test("are few, however many keys a call has, and the other keys are held all the same", async (t) => {
    const rig = await ownRig(t, PG);
    const seats = Array.from({ length: 18 }, (_, seat) => seat);
    const holder = await rig.holdOpen(`seats(item: "row", seats: [${seats}])`);
    const locks = await rig.exec(`select from pg_locks where locktype = 'advisory'
      and database = (select oid from pg_database where datname = current_database())`);
    const answers = await Promise.all(seats.map((seat) => rig.call(`seats(seats: [${seat}])`)));

    expect([locks.length, answers]).toEqual([16, Array(18).fill("DUPLICATE_IN_PROGRESS")]);
    await holder.end();
  });
});
