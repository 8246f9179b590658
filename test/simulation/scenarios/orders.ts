// Orders with one or two keys, under each kind of rule, with and without the ledger. `forget` joins in.
import type { GraphQLResolveInfo } from "graphql";
import { claimOf, createDedupe, memoryStore } from "../../../src/dedupe/index.js";
import { checkAnswers, checkCommits, checkLocks, checkUnenforced } from "../checks.js";
import { appOf } from "../model/app.js";
import type { Call, Forgetting, Request } from "../model/call.js";
import { IDEMPOTENCY_TTL_MS } from "../model/limits.js";
import { Refusal, type World } from "../model/world.js";
import { calmDown, PATIENT_MS, retry, several } from "./client.js";

const fieldWith = (rule: string): string =>
  `order(ids: [Int!], note: String, key: String): Row @dedupe(keys: ["ids[]"], idempotencyKey: "key", ${rule})`;

export const windowOf = (ttlMs: number): string =>
  ttlMs === Infinity ? "permanent: true" : `ttlMs: ${ttlMs}`;

let digests: Promise<string[]> | undefined;

/** The digests of the ids 1 and 2, by which `forget` lists them. */
async function digestsOfIds(): Promise<string[]> {
  const dedupe = createDedupe({ authorize: false, store: memoryStore(), caller: () => "ann" });
  dedupe.check(appOf(fieldWith("ttlMs: 1"), false).schema);
  return (await dedupe.inspect("Mutation.order", { ids: [1, 2] })).map(({ digest }) => digest);
}

function forget(world: World, ids: readonly number[]): Promise<unknown> {
  const { scheduler, log } = world;
  const server = world.anyServer();
  return world.ask(server, PATIENT_MS, async () => {
    log?.(`${server.name} is asked to forget ${ids}`);
    const keys = ids.map((id) => `id ${id}`);
    const forgetting: Forgetting = {
      startedAt: scheduler.now(),
      endedAt: Infinity,
      keys,
      isCancellation: false,
    };
    world.forgettings.push(forgetting);
    const listed = await server.dedupe.forget("Mutation.order", { ids });
    digests ??= digestsOfIds();
    const known = await digests;
    forgetting.keys = listed.map(({ digest }) => `id ${known.indexOf(digest) + 1}`);
    forgetting.endedAt = scheduler.now();
    log?.(`${server.name} has forgotten [${forgetting.keys}]`);
  });
}

export async function orders(world: World, hasLedger: boolean): Promise<void> {
  const { random, scheduler } = world;
  const ttlMs = random.pick([0, 300, 2000, 30_000, Infinity, Infinity]);
  const replays = ttlMs > 0 && random.chance(0.5);
  const waitMs = random.pick([0, 1500]);
  const onOutage = hasLedger && random.chance(0.4) ? "PROCEED" : "REJECT";
  const rule = `${windowOf(ttlMs)}, onDuplicate: ${replays ? "REPLAY" : "REJECT"}, waitMs: ${waitMs}, onOutage: ${onOutage}`;
  world.app = appOf(fieldWith(rule), hasLedger);
  world.maybeMixModes();

  const workMs = random.pick([[5], [5, 40], [5, 100, 1500]]);
  const failureRate = random.pick([0, 0.3, 0.6]);
  async function work(): Promise<void> {
    await scheduler.sleep(random.upTo(workMs));
    if (random.chance(failureRate)) throw new Refusal("FAILED");
  }
  async function resolve(call: Call, info: GraphQLResolveInfo): Promise<unknown> {
    if (call.mode === "enforce" && claimOf(info).signal.aborted)
      world.fail("no call starts on a lease that has run out", `${call} did.`);
    const row = { id: call.id };
    await work();
    if (hasLedger)
      return call.server.ledger.once(info, (tx) => world.insert(tx, call, row, () => forgetSoon(call)));
    world.wrote(call, row);
    return { ...row };
  }
  /** Someone sees the row before its call has answered, so the keep can come after the `forget`. */
  function forgetSoon({ request }: Call): void {
    if (earlyForgets-- <= 0) return;
    scheduler.after(random.upTo([30, 2000]), world.clients, async () => {
      await forget(world, request.args.ids as number[]);
      await scheduler.sleep(random.upTo([300, 3000, 9000]));
      await retry(world, () => request);
    });
  }
  function order(ids: readonly number[], note: string, key?: string): Request {
    const keys = ids.map((id) => ({ name: `id ${id}`, ttlMs }));
    if (key) keys.push({ name: `key ${key}`, ttlMs: IDEMPOTENCY_TTL_MS });
    const text = `${ids} ${note}`;
    const args = { ids, note, key };
    return { field: "order", args, text, keys, replays: replays || !!key, waits: waitMs > 0, resolve };
  }

  const withinMs = random.pick([[10], [10, 200], [10, 300, 3000]]);
  const idLists = random.pick([[[1]], [[1], [1], [2], [1, 2], [2, 1]]]);
  const sentKeys = random.pick([[undefined], [undefined], [undefined, "k1", "k1", "k2"]]);
  const forgets = ttlMs > 0 ? random.pick([0, 0, 1, 2]) : 0;
  let earlyForgets = forgets > 0 ? random.pick([0, 1]) : 0;
  await Promise.all([
    several(world, random.pick([2, 3, 4]), withinMs, async () => {
      const ids = random.pick(idLists);
      const request = order(ids, random.pick(["a", "a", "b"]), random.pick(sentKeys));
      const { value } = await retry(world, () => request);
      if (!value || forgets === 0 || random.chance(0.5)) return;
      // Right behind the answer, while a keep may still be retried.
      await forget(world, ids);
      await scheduler.sleep(random.upTo([10, 300]));
      await retry(world, () => request);
    }),
    several(world, forgets, [...withinMs, 100], () => forget(world, random.pick(idLists))),
  ]);
  await calmDown(world);
  await retry(world, () => order([1], "a"));

  checkLocks(world);
  if (hasLedger) checkCommits(world);
  checkAnswers(world);
  checkUnenforced(world);
}
