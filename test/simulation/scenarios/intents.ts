// One invoice, paid through an intent. Customers approve, change cards, switch to credit or leave, while webhooks,
// the scheduled job and an operator who refunds race them.
import { appOf } from "../model/app.js";
import type { Request } from "../model/call.js";
import { type Intent, IntentProvider } from "../model/intent-provider.js";
import { GRACE_MS } from "../model/limits.js";
import type { Server } from "../model/server.js";
import type { World } from "../model/world.js";
import { calmDown, PATIENT_MS, retry, several } from "./client.js";
import { CREDIT, type Finisher, IntentShop } from "./intent-shop.js";

function checkMoney(world: World, { payments, keysOf }: IntentShop, charges: readonly Intent[]): void {
  for (const { id, chargedAt, refundedAt } of charges) {
    const other = charges.find(
      (each) => each.id !== id && each.chargedAt <= chargedAt && chargedAt < each.refundedAt,
    );
    if (other) world.fail("no invoice is charged twice", `Intent ${id} was charged beside ${other.id}.`);
    const rows = payments.filter(({ row }) => row.charge === id).length;
    if (refundedAt < Infinity && rows > 0)
      world.fail("no row stands on a refunded charge", `Intent ${id} has a row and a refund.`);
    if (refundedAt === Infinity && rows !== 1)
      world.fail("every charge has one row or a refund", `Intent ${id} has ${rows} rows, and no refund.`);
  }
  const keys = charges.flatMap(({ id }) => [...(keysOf.get(id) ?? [])]);
  const twice = keys.find((key, index) => keys.indexOf(key) !== index);
  if (twice) world.fail("one charge for an idempotency key", `${twice} was charged again after a refund.`);
  if (payments.filter(({ isJudged }) => isJudged).length > 1)
    world.fail("one commit for a key and window", "The invoice has two payments.");
}

/** A payment in an answer is a real one, and any other answer is the call's own, never a stored one. */
function checkPaymentAnswers(
  world: World,
  { payments, keysOf }: IntentShop,
  intents: readonly Intent[],
): void {
  for (const call of world.calls) {
    const { value, code } = call.answer ?? {};
    const isKept = ({ id, chargedAt, refundedAt }: Intent): boolean =>
      keysOf.get(id)?.has(call.request.args.key) && chargedAt < Infinity && refundedAt > call.answeredAt;
    if (code === "ATTEMPT_UNDONE" && intents.some(isKept))
      world.fail("an undone attempt keeps no money", `${call} got ATTEMPT_UNDONE before a refund.`);
    const written = payments.filter(({ at }) => at <= call.answeredAt).map(({ row }) => JSON.stringify(row));
    if (code === "DUPLICATE" && written.length === 0)
      world.fail("a freed key stays free", `${call} is a duplicate of nothing.`);
    if (
      value &&
      (value.charge === undefined ? value.id !== call.id : !written.includes(JSON.stringify(value)))
    )
      world.fail("a replay equals the first answer", `${call} has an answer that nobody wrote.`);
  }
}

export async function intents(world: World): Promise<void> {
  const { random, scheduler } = world;
  const waitMs = random.pick([0, 1500]);
  const rule = `permanent: true, waitMs: ${waitMs}, onOutage: ${random.pick(["REJECT", "PROCEED"])}`;
  world.app = appOf(
    "pay(invoice: Int, card: String, key: String): Row " +
      `@dedupe(keys: ["invoice"], idempotencyKey: "key", ignore: ["card"], ${rule})`,
    true,
  );
  world.maybeMixModes();
  const provider = new IntentProvider(world, sendWebhooks);
  const shop = new IntentShop(world, provider);
  const withinMs = random.pick([[30], [30, 300], [30, 300, 3000]]);
  const webhookCounts = random.pick([[0], [1], [0, 1, 2]]);

  function onAnyServer<T>(action: (server: Server) => Promise<T>) {
    const server = world.anyServer();
    return world.ask(server, PATIENT_MS, () => action(server));
  }
  function sendWebhooks({ attemptId }: Intent): void {
    const send = () => void onAnyServer((server) => shop.finish(server, attemptId, "the webhook"));
    for (let left = random.pick(webhookCounts); left > 0; left--)
      scheduler.after(random.upTo(withinMs), world.clients, send);
  }
  const finishAll = (name: Finisher) =>
    onAnyServer(async (server) => {
      let page = await server.dedupe.unfinished();
      while (page.length > 0) {
        for (const { id } of page) await shop.finish(server, id, name);
        page = await server.dedupe.unfinished({ after: page.at(-1) });
      }
    });

  let keysMade = 0;
  function pay(card: string, key = `k${++keysMade}`): Request {
    const args = { invoice: 1, card, key };
    const resolve: Request["resolve"] = (call, info) => shop.pay(call, info);
    return { field: "pay", args, text: "", keys: [], replays: true, waits: waitMs > 0, resolve };
  }
  const cards = random.pick([
    ["good", "needs approval"],
    ["good", "needs approval", "declined"],
    ["good", "needs approval", "credit"],
  ]);
  async function customer(): Promise<void> {
    const key = random.chance(0.5) ? `k${++keysMade}` : undefined;
    for (let cardsLeft = 2; cardsLeft > 0; cardsLeft--) {
      const card = random.pick(cards);
      const { value, code } = await retry(world, () => pay(card, key), true);
      if (card === "needs approval" && random.chance(0.7))
        scheduler.after(random.upTo(withinMs), world.clients, () => provider.approve());
      if (code === "DUPLICATE" || value?.charge !== undefined || random.chance(0.3)) return;
      await scheduler.sleep(random.upTo(withinMs));
    }
  }

  await Promise.all([
    several(world, random.pick([1, 1, 2, 3]), withinMs, customer),
    several(world, random.pick([0, 1, 1, 2]), withinMs, async () => {
      await scheduler.sleep(random.pick([10, 10, 10, GRACE_MS]));
      await finishAll(random.pick(["the job", "the operator"]));
    }),
  ]);
  await calmDown(world);

  // No customer comes back. After the job, a late approval must find nothing to approve.
  await scheduler.sleep(GRACE_MS);
  await finishAll("the job");
  provider.approve();
  await scheduler.quiet();
  const { value: open } = await onAnyServer(({ dedupe }) => dedupe.unfinished());
  if (open?.length !== 0) world.fail("no attempt is open after the job", "One still is.");
  const charges = () => provider.intents.filter((intent) => intent.chargedAt < Infinity);
  checkMoney(world, shop, charges());

  if (shop.payments.length === 0) {
    shop.behave();
    const last = pay("good");
    const { value, code } = await retry(world, () => last);
    if (!(value?.charge > CREDIT))
      world.fail("an unpaid invoice can be paid", `The last payment got ${code}.`);
    checkMoney(world, shop, charges());
  }
  checkPaymentAnswers(world, shop, provider.intents);
}
