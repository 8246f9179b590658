// One invoice, paid through a step that charges, by clients who retry, reload, change cards or leave.
import type { GraphQLResolveInfo } from "graphql";
import { claimOf } from "../../../src/dedupe/index.js";
import { checkAnswers, checkCommits, checkLocks } from "../checks.js";
import { appOf } from "../model/app.js";
import type { Call, Request } from "../model/call.js";
import { GRACE_MS, IDEMPOTENCY_TTL_MS } from "../model/limits.js";
import { type Charge, KEY_MEMORY_MS, Provider, RETRY_FOR_MS } from "../model/provider.js";
import { Refusal, type World } from "../model/world.js";
import { calmDown, retry, several } from "./client.js";
import { Operator } from "./operator.js";
import { windowOf } from "./orders.js";

/** The idempotency key of each try of an attempt that succeeded replays, as long as the database answers. */
function checkJoinedKeys(world: World, tries: readonly Call[]): void {
  for (const call of world.calls) {
    const joined = tries.some(
      ({ request, leftAt }) =>
        leftAt < call.startedAt &&
        request.args.key === call.request.args.key &&
        request.text === call.request.text,
    );
    const readsRows = call.server.troubledMs(world.tables.actor, call.startedAt, call.answeredAt) === 0;
    // If the store has lost the key, a later payment by another card may refuse the call before the ledger is asked.
    const isOnlyRequest = world.calls.every(({ row, request }) => !row || request.text === call.request.text);
    if (call.answer?.code === "DUPLICATE" && joined && readsRows && isOnlyRequest)
      world.fail("a key that joined an attempt replays", `${call} got DUPLICATE.`);
  }
}

export async function payments(world: World): Promise<void> {
  const { random, scheduler } = world;
  const ttlMs = random.pick([Infinity, Infinity, Infinity, 2000]);
  // With no `once`, the resolver's success ends the attempt.
  const writesRow = ttlMs < Infinity || random.chance(0.75);
  const waitMs = random.pick([0, 1500]);
  const rule = `${windowOf(ttlMs)}, waitMs: ${waitMs}, onOutage: ${random.pick(["REJECT", "PROCEED"])}`;
  world.app = appOf(
    `pay(invoice: Int, card: String, key: String): Row @dedupe(keys: ["invoice"], idempotencyKey: "key", ${rule})`,
    true,
  );
  world.maybeMixModes();
  const provider = new Provider(world);
  const operator = new Operator(world, provider);
  /** By step key, the tries that sent it to the provider. */
  const senders = new Map<string, Call[]>();

  async function resolve(call: Call, info: GraphQLResolveInfo): Promise<unknown> {
    const card = call.request.args.card as string;
    const claim = claimOf(info);
    const stepAt = scheduler.now();
    const send = ({ key }: { key: string }) => {
      if (scheduler.eventAt() - stepAt > GRACE_MS + 1)
        world.fail("no step starts after the grace", `${call} did.`);
      senders.set(key, [...(senders.get(key) ?? []), call]);
      return provider.charge(call.server, key, card, stepAt);
    };
    const charge = await claim.step("charge", send, { retryForMs: RETRY_FOR_MS });
    if (charge.declined) {
      await claim.abandon();
      throw new Refusal("DECLINED");
    }
    const row = { id: call.id, charge: charge.id };
    return writesRow ? call.server.ledger.once(info, (tx) => world.insert(tx, call, row)) : row;
  }
  let keysMade = 0;
  function pay(card: string, key = `k${++keysMade}`): Request {
    const keys = [
      { name: "invoice", ttlMs },
      { name: `key ${key}`, ttlMs: IDEMPOTENCY_TTL_MS },
    ];
    const args = { invoice: 1, card, key };
    return { field: "pay", args, text: card, keys, replays: true, waits: waitMs > 0, resolve };
  }
  async function customer(): Promise<void> {
    const first = pay(random.pick(["good", "good", "shaky"]));
    const reloads = random.chance(0.5);
    const { code } = await retry(world, () => (reloads ? pay(first.text) : first), true);
    // Another card goes under the form's key. One who gave up may come back when the provider has forgotten it.
    if (code === "DECLINED") await retry(world, () => pay("good", first.args.key as string), true);
    else if (random.chance(0.3)) {
      await scheduler.sleep(random.upTo([100, GRACE_MS, 2 * KEY_MEMORY_MS]));
      await retry(world, () => first, true);
    }
  }

  const charges = (): Charge[] => provider.charges.filter((charge) => !operator.isStatedException(charge));
  const rowsOf = ({ id }: Charge): Call[] => world.calls.filter(({ row }) => row?.charge === id);
  /** With no `once` there is no row, and the ledger's kept key is the record of the payment. */
  async function isRecorded(charge: Charge): Promise<boolean> {
    if (writesRow) return rowsOf(charge).length > 0;
    const server = world.anyServer();
    const { value } = await world.ask(server, 1000, () =>
      server.dedupe.inspect("Mutation.pay", { invoice: 1 }),
    );
    return value?.[0]?.state === "kept" && value[0].heldIn.includes("ledger");
  }

  await Promise.all([
    several(world, random.pick([1, 2, 2, 3]), random.pick([[10], [10, 300, 3000]]), customer),
    several(world, random.pick([0, 0, 1]), [1], async () => {
      await scheduler.sleep(random.pick([0, GRACE_MS, GRACE_MS]) + random.upTo([300, 5000, 60_000]));
      await operator.settle(await operator.list());
    }),
  ]);
  await calmDown(world);

  const listed = await operator.list();
  for (const charge of charges()) {
    if (!listed.some(({ steps }) => steps[0]?.key === charge.key) && !(await isRecorded(charge)))
      world.fail("no charge without a row or a listed attempt", `Charge ${charge.id} has neither.`);
  }

  // Whatever is left can be settled: after the operator's visit, one more request pays the invoice.
  if (listed.length > 0 || charges().length === 0) {
    await scheduler.sleep(GRACE_MS);
    await operator.settle(listed);
    const [open] = await operator.list();
    const last = pay(senders.get(open?.steps[0]?.key ?? "")?.[0]?.request.text ?? "good");
    const { code } = await retry(world, () => last);
    if (code) world.fail("an unpaid invoice can be paid", `The last payment got ${code}.`);
  }

  if (ttlMs === Infinity && charges().length !== 1)
    world.fail("one charge", `The invoice has ${charges().length} charges.`);
  for (const charge of writesRow ? charges() : []) {
    if (rowsOf(charge).length !== 1)
      world.fail("one row for a charge", `Charge ${charge.id} has ${rowsOf(charge).length}.`);
    checkJoinedKeys(world, senders.get(charge.key) ?? []);
  }
  checkLocks(world);
  if (writesRow) {
    checkCommits(world, { resumes: true });
    checkAnswers(world, { resumes: true });
  } else if (new Set(world.calls.flatMap(({ answer }) => JSON.stringify(answer?.value) ?? [])).size > 1)
    world.fail("a replay equals the first answer", "The invoice has two answers.");
}
