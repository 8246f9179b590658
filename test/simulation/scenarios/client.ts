import type { Answer, Request } from "../model/call.js";
import { LEASE_MS } from "../model/limits.js";
import type { World } from "../model/world.js";

const RETRYABLE = new Set(["TIMEOUT", "ERROR", "DUPLICATE_IN_PROGRESS", "DEDUPE_UNAVAILABLE"]);

/** After the last fault, this is time for locks and leases to run out, and for the other clients to finish. */
const RECOVERY_MS = 30_000;

/** Even then a try may meet another client's call. */
const MAX_TRIES_IN_CALM = 3;

export const PATIENT_MS = 20_000;

/**
 * An honest client: it tries until it has an answer that says not to. `nextTry` makes each try's request.
 * One that `mayLeave` sometimes never comes back.
 */
export async function retry(world: World, nextTry: () => Request, mayLeave = false): Promise<Answer> {
  const { random, scheduler, faults } = world;
  const startedAt = scheduler.now();
  let triesInCalm = 0;
  let patienceMs = random.pick([20, 400, 400, 3000, 3000]);
  for (let backOffMs = random.pick([20, 300]); ; backOffMs *= 4, patienceMs *= 4) {
    const sentAt = scheduler.now();
    const answer = await world.send(nextTry(), Math.min(patienceMs, PATIENT_MS));
    if (!RETRYABLE.has(answer.code ?? "") || (mayLeave && random.chance(0.3))) return answer;
    const isCalm = sentAt > Math.max(startedAt, faults.calmAt) + RECOVERY_MS;
    if (isCalm && ++triesInCalm === MAX_TRIES_IN_CALM) {
      world.fail("an honest retry ends", `A client still gets ${answer.code}, long after the last fault.`);
      return answer;
    }
    await scheduler.sleep(random.between(0.5, 1) * Math.min(backOffMs, 60_000));
  }
}

/** Starts `count` copies of `action`, each within one of these times, and waits for them all. */
export function several(
  world: World,
  count: number,
  withinMs: readonly number[],
  action: (index: number) => Promise<unknown>,
): Promise<unknown> {
  const start = (_: unknown, index: number) =>
    world.scheduler.sleep(world.random.upTo(withinMs)).then(() => action(index));
  return Promise.all(Array.from({ length: count }, start));
}

/** Ends the faults, and waits until all that they have left behind is over. */
export async function calmDown({ faults, scheduler }: World): Promise<void> {
  faults.stop();
  await scheduler.quiet();
  await scheduler.sleep(Math.max(0, faults.calmAt - scheduler.now()) + LEASE_MS);
}
