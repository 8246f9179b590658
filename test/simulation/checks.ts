// The promises of docs/reference/guarantees.md, checked against what happened in a schedule. Each exception is one
// that the page states.
import { type Call, type Key, sharedKeys } from "./model/call.js";
import { LEASE_MS, MAX_DELAY_MS, MAX_RUN_MS } from "./model/limits.js";
import type { Actor } from "./model/scheduler.js";
import type { World } from "./model/world.js";

/** The database's clock counts whole milliseconds. */
const ROUNDING_MS = 2;
/** How long after a grant its lease may go to the next waiter. */
const HANDED_ON_MS = 50;
const MAX_AGE_AFTER_WAIT_MS = 30_000;
/** The longest that an observed call waits for the store. */
const OBSERVED_WAIT_MS = 25;

interface Options {
  /** The field has steps, so one call may commit the attempt that another has opened. */
  readonly resumes?: boolean;
}

function mayBeForgotten({ forgettings }: World, { name }: Key, from: number, to: number): boolean {
  return forgettings.some(
    ({ keys, startedAt, endedAt }) => keys.includes(name) && startedAt <= to && endedAt >= from,
  );
}

/** Whether the call was observed, and entered its resolver before the store had answered. */
function ranAheadOfStore({ mode, startedAt, enteredAt }: Call): boolean {
  return mode === "observe" && enteredAt - startedAt >= OBSERVED_WAIT_MS - ROUNDING_MS;
}

/** Whether the call was observed, and gave its answer before the store had confirmed its keep. */
function answeredAheadOfStore({ mode, startedAt, enteredAt, leftAt, answeredAt }: Call): boolean {
  return mode === "observe" && enteredAt - startedAt + answeredAt - leftAt >= OBSERVED_WAIT_MS - ROUNDING_MS;
}

/** Whether faults may have cost the holder its keys by the time that the other call entered the resolver. */
export function mayHaveLostKeys({ faults, store }: World, holder: Call, other: Call): boolean {
  // A lease that was handed on may be older than its call.
  const from = Math.min(holder.startedAt, other.startedAt) - HANDED_ON_MS;
  if (faults.wipes.some((at) => at >= from && at <= other.enteredAt)) return true;
  if (holder.proceeded || other.proceeded) return true;
  if (ranAheadOfStore(holder) || ranAheadOfStore(other)) return true;
  if (Math.min(holder.answeredAt, other.enteredAt) - holder.enteredAt >= MAX_RUN_MS) return true;
  if (other.enteredAt < holder.startedAt - HANDED_ON_MS + LEASE_MS) return false;
  // Renewals let a lease outlast short faults.
  const to = holder.keepFailed ? other.enteredAt : Math.min(holder.answeredAt, other.enteredAt);
  return holder.server.troubledMs(store.actor, holder.startedAt, to) > LEASE_MS / 2;
}

/**
 * Whether the call may have entered the resolver without its keys, only for the ledger to replay it: its
 * idempotency key has been there before, and the same request has succeeded under another.
 */
function mayOnlyReplay({ app, calls }: World, call: Call): boolean {
  const { text, args } = call.request;
  if (!app.hasLedger || !args.key || call.succeeded) return false;
  const earlier = calls.filter(
    ({ request, enteredAt }) => request.text === text && enteredAt < call.enteredAt,
  );
  return (
    earlier.some(({ request }) => request.args.key === args.key) &&
    earlier.some(
      ({ request, returned, leftAt }) => request.args.key !== args.key && returned && leftAt < call.enteredAt,
    )
  );
}

/** A duplicate never reaches the resolver, while the store keeps its data and the holder its lease. */
export function checkLocks(world: World): void {
  const entered = world.calls.filter((call) => call.enteredAt < Infinity && !mayOnlyReplay(world, call));
  for (const holder of entered) {
    for (const other of entered) {
      if (!holder.isGuarded || !other.isGuarded) continue;
      if (other === holder || other.enteredAt < holder.enteredAt) continue;
      const isKept = (key: Key): boolean =>
        holder.succeeded &&
        other.enteredAt < holder.leftAt + key.ttlMs - ROUNDING_MS &&
        !mayBeForgotten(world, key, holder.enteredAt, other.enteredAt);
      const key = sharedKeys(holder, other).find((each) => other.enteredAt < holder.leftAt || isKept(each));
      if (key && !mayHaveLostKeys(world, holder, other))
        world.fail("no duplicate in the resolver", `${other} entered while ${holder} had "${key.name}".`);
    }
  }
}

/** At most one commit for each key and window, whatever happens. */
export function checkCommits(world: World, { resumes }: Options = {}): void {
  // After a step, the ledger judges a call in every mode.
  const writers = world.calls.filter(({ row, isGuarded }) => row && (isGuarded || resumes));
  for (const second of writers) {
    // The ledger judges a call as of its start, or a little later after a long wait.
    const tries = resumes
      ? world.calls.filter(({ request }) => request.text === second.request.text)
      : [second];
    const moments = tries.map((call) =>
      Math.max(call.startedAt, call.request.waits ? call.enteredAt - MAX_AGE_AFTER_WAIT_MS : 0),
    );
    const judgedAt = Math.max(...moments.filter((at) => at <= second.wroteAt));
    for (const first of writers.filter(({ wroteAt }) => wroteAt < second.wroteAt)) {
      const key = sharedKeys(first, second).find(
        (each) =>
          each.ttlMs > 0 &&
          judgedAt < first.writingAt + each.ttlMs - ROUNDING_MS &&
          !mayBeForgotten(world, each, first.wroteAt, second.wroteAt),
      );
      if (key) world.fail("one commit for a key and window", `${first} and ${second} share "${key.name}".`);
    }
  }
}

/** Whether the writer's key was forgotten, for certain and for good, before the call began. */
function wasForgotten({ forgettings, app, tables }: World, { name }: Key, writer: Call, call: Call): boolean {
  // An observed duplicate writes no row, so only the store keeps its keys, as with no ledger.
  const keptAt = app.hasLedger && writer.isGuarded ? writer.wroteAt : writer.answeredAt;
  // If a cancellation could not tell the store and the database cannot answer, the store's word stands.
  const readsRows = call.server.troubledMs(tables.actor, call.startedAt, call.answeredAt) === 0;
  return forgettings.some(
    ({ keys, startedAt, endedAt, isCancellation }) =>
      keys.includes(name) && startedAt > keptAt && endedAt < call.startedAt && (!isCancellation || readsRows),
  );
}

/** Whether the write may be why the call was refused or replayed. */
function standsInTheWay(world: World, writer: Call, call: Call, keys = sharedKeys(writer, call)): boolean {
  // With no rows in the ledger, a keep that is late or retried can bring back a key that was forgotten or has expired.
  const mayLackRows = !world.app.hasLedger || writer.mode === "observe";
  if (mayLackRows && (writer.keepFailed || answeredAheadOfStore(writer)) && keys.length > 0) return true;
  const keptBy = Math.max(writer.wroteAt, writer.answeredAt) + MAX_DELAY_MS + LEASE_MS;
  return (
    writer.wroteAt <= call.answeredAt &&
    keys.some(
      (key) =>
        key.ttlMs > 0 && call.startedAt < keptBy + key.ttlMs && !wasForgotten(world, key, writer, call),
    )
  );
}

/** Whether the writer outlasted its lease, and another request came for the one key that was to hold its result. */
function lostKeyWithResult({ calls }: World, writer: Call): boolean {
  const [first, ...others] = sharedKeys(writer, writer);
  const isRival = (call: Call): boolean =>
    call.request.text !== writer.request.text &&
    call.startedAt > writer.startedAt + LEASE_MS &&
    call.startedAt <= writer.answeredAt &&
    sharedKeys(writer, call).some(({ name }) => name === first.name);
  return others.length > 0 && calls.some(isRival);
}

/** Every answer is that of a real write of the same request, and nothing is refused without such a write in its way. */
export function checkAnswers(world: World, { resumes }: Options = {}): void {
  const writers = world.calls.filter(({ row }) => row);
  for (const call of world.calls) {
    const { value, code } = call.answer ?? {};
    if (call.answer && !code) {
      const first = writers.find(({ row }) => JSON.stringify(row) === JSON.stringify(value));
      if (first?.request.text !== call.request.text)
        world.fail("a replay equals the first answer", `${call} has an answer that its request never wrote.`);
      else if (first !== call && !resumes && !standsInTheWay(world, first, call))
        world.fail("a freed key stays free", `${call} got the answer of ${first}.`);
    } else if (code === "DUPLICATE") {
      const inTheWay = writers.filter((writer) => standsInTheWay(world, writer, call));
      const isRepeatOf = ({ request }: Call): boolean =>
        request.text === call.request.text && request.args.key === call.request.args.key;
      if (inTheWay.length === 0) world.fail("a freed key stays free", `${call} is a duplicate of nothing.`);
      else if (
        call.request.replays &&
        world.app.hasLedger &&
        world.forgettings.length === 0 &&
        inTheWay.every((writer) => isRepeatOf(writer) && !lostKeyWithResult(world, writer))
      )
        world.fail("a repeat gets the first answer", `${call} got DUPLICATE.`);
    }
  }
}

/** Under "observe" and "off", a call with no steps runs at once, and gets its own outcome. */
export function checkUnenforced(world: World): void {
  for (const call of world.calls) {
    const { mode, answer, server, startedAt, enteredAt, answeredAt } = call;
    if (mode === "enforce" || !answer) continue;
    const isTroubled = (service: Actor): boolean =>
      server.troubledMs(service, startedAt - MAX_DELAY_MS, answeredAt) > 0;
    const lostDatabase = isTroubled(world.tables.actor);
    const mayBe = lostDatabase ? ["FAILED", "ERROR", "DEDUPE_UNAVAILABLE"] : ["FAILED"];
    if (enteredAt === Infinity || (answer.code ? !mayBe.includes(answer.code) : answer.value.id !== call.id))
      world.fail("only enforce refuses or replays", `${call} got ${JSON.stringify(answer)} under ${mode}.`);

    // Only a pause of its own server can make it later, and that troubles the way to every service.
    const isLate = enteredAt - startedAt > OBSERVED_WAIT_MS + ROUNDING_MS;
    if (call.waitedForRow || (isLate && !lostDatabase))
      world.fail("only enforce waits", `${call} waited under ${mode}.`);
  }
}

export function checkCallsEnded(world: World): void {
  const stuck = world.calls.find(({ server, answer }) => !server.dead && !answer);
  if (stuck) world.fail("every call ends", `${stuck} never did.`);
}
