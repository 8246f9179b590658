// A resolver that writes with no transaction and may then fail, behind a client that clicks as `idempotentFetch` does.
import { checkLocks, mayHaveLostKeys } from "../checks.js";
import { appOf } from "../model/app.js";
import type { Call, Request } from "../model/call.js";
import { IDEMPOTENCY_TTL_MS } from "../model/limits.js";
import { Refusal, type World } from "../model/world.js";
import { retry, several } from "./client.js";

const KEY = "once:cart";
const FAILED_CLICK_TTL_MS = 600_000;

/** No retry repeats a failed call's write, while the store keeps its data and the call its lease. */
function checkRetries(world: World): void {
  const writers = world.calls.filter(({ row }) => row);
  for (const failed of writers.filter(({ leftAt, returned }) => leftAt < Infinity && !returned)) {
    const repeat = writers.find(
      (other) =>
        other.request.args.key === failed.request.args.key &&
        other.enteredAt > failed.enteredAt &&
        other.enteredAt < failed.leftAt + FAILED_CLICK_TTL_MS &&
        !mayHaveLostKeys(world, failed, other),
    );
    if (repeat) world.fail("a retry never repeats a failed write", `${repeat} wrote again for ${failed}.`);
  }
  for (const call of world.calls.filter(({ answer }) => answer?.code === "EARLIER_CALL_FAILED")) {
    if (!writers.some(({ request, returned }) => !returned && request.args.key === call.request.args.key))
      world.fail("a new click runs", `${call} was refused, though no try of its click had failed.`);
  }
}

export async function clicks(world: World): Promise<void> {
  const { random, scheduler } = world;
  const waitMs = random.pick([0, 1500]);
  world.app = appOf(`order(key: String): Row @dedupe(idempotencyKey: "key", waitMs: ${waitMs})`, false);

  const workMs = random.pick([[5], [5, 100, 1500]]);
  async function resolve(call: Call): Promise<unknown> {
    world.wrote(call, { id: call.id });
    await scheduler.sleep(random.upTo(workMs));
    if (random.chance(0.6)) throw new Refusal("FAILED");
    return { id: call.id };
  }
  const keys = [{ name: KEY, ttlMs: IDEMPOTENCY_TTL_MS }];
  const common = { field: "order", text: "order", keys, replays: true, waits: waitMs > 0, resolve };
  const order = (key: string): Request => ({ ...common, args: { key } });

  let clickCount = 0;
  async function click(): Promise<boolean> {
    let tries = 0;
    let { code } = await retry(world, () => {
      tries++;
      return order(KEY);
    });
    if (code === "EARLIER_CALL_FAILED" && tries === 1) {
      const request = order(`${KEY};${String(++clickCount).padStart(255, "0")}`);
      ({ code } = await retry(world, () => request));
    }
    return code === undefined;
  }
  await several(world, random.pick([1, 1, 2]), [10, 3000], async () => {
    for (let left = 3; left > 0 && !(await click()); left--) await scheduler.sleep(random.upTo([10, 2000]));
  });

  checkLocks(world);
  checkRetries(world);
}
