// One seat, booked for good and cancelled by `once` with `forget`. No unique index stands behind the ledger.
import type { GraphQLResolveInfo } from "graphql";
import { checkAnswers, checkCommits, checkLocks } from "../checks.js";
import { appOf } from "../model/app.js";
import type { Call, Request } from "../model/call.js";
import type { SimulatedTransaction } from "../model/database.js";
import type { World } from "../model/world.js";
import { calmDown, retry, several } from "./client.js";

/** The name of the seat's key, and of the row that has its booking's id. */
const SEAT = "seat";
const CANCEL_TTL_MS = 30_000;

export async function seats(world: World): Promise<void> {
  const { random, scheduler, tables } = world;
  const waitMs = random.pick([0, 1500]);
  const rule = `onDuplicate: REPLAY, waitMs: ${waitMs}, onOutage: ${random.pick(["REJECT", "PROCEED"])}`;
  world.app = appOf(
    `book(seat: Int, name: String): Row @dedupe(keys: ["seat"], permanent: true, ${rule}) ` +
      `cancel(booking: Int): Row @dedupe(keys: ["booking"], ttlMs: ${CANCEL_TTL_MS}, ${rule})`,
    true,
  );
  const common = { replays: true, waits: waitMs > 0 };

  function book(name: string): Request {
    const take = (call: Call): void => {
      if (tables.get(SEAT)) world.fail("one booking for a seat", `${call} took that of ${tables.get(SEAT)}.`);
      tables.rows.set(SEAT, call.id);
    };
    const resolve = (call: Call, info: GraphQLResolveInfo) =>
      call.server.ledger.once(info, (tx) => world.insert(tx, call, { id: call.id }, () => take(call)));
    const keys = [{ name: SEAT, ttlMs: Infinity }];
    return { ...common, field: "book", args: { seat: 1, name }, text: name, keys, resolve };
  }

  function cancel(booking: number): Request {
    function vacate({ session }: SimulatedTransaction): boolean {
      if (tables.get(SEAT, session) !== booking) return false;
      session.changes.set(SEAT, undefined);
      session.onCommit.push(() => {
        const now = scheduler.now();
        world.forgettings.push({ startedAt: now, endedAt: now, keys: [SEAT], isCancellation: true });
      });
      return true;
    }
    function resolve(call: Call, info: GraphQLResolveInfo): Promise<unknown> {
      let vacated = false;
      const callback = async (tx: SimulatedTransaction) => {
        vacated = await tx.statement(
          "delete booking",
          () => [SEAT],
          () => vacate(tx),
        );
        return world.insert(tx, call, { id: call.id });
      };
      const forget = () => (vacated ? [{ field: "Mutation.book", args: { seat: 1 } }] : []);
      return call.server.ledger.once(info, callback, { forget });
    }
    const keys = [{ name: `booking ${booking}`, ttlMs: CANCEL_TTL_MS }];
    return { ...common, field: "cancel", args: { booking }, text: `cancel ${booking}`, keys, resolve };
  }

  const withinMs = random.pick([[30], [30, 200], [30, 300, 3000]]);
  await Promise.all([
    several(world, random.pick([2, 3]), withinMs, async () => {
      const request = book(random.pick(["Ann", "Bob"]));
      const { value } = await retry(world, () => request);
      if (!value || random.chance(0.5)) return;
      const booksAgain = random.chance(0.5);
      // The store may hear of neither the cancellation nor the next booking.
      if (booksAgain && random.chance(0.5))
        for (const _some of [1, 2, 3]) world.faults.cut(world.anyServer(), world.store.actor, 600);
      await retry(world, () => cancel(value.id));
      if (!booksAgain) return;
      await several(world, 2, [30], () => retry(world, () => request));
      await scheduler.sleep(random.upTo([1500]));
      await retry(world, () => request);
    }),
    // The box office sees a booking as soon as it is committed, even before its call has answered.
    several(world, random.pick([0, 1, 2]), withinMs, async () => {
      const booking = tables.get<number>(SEAT);
      if (booking) await retry(world, () => cancel(booking));
    }),
  ]);
  await calmDown(world);
  const wasFree = !tables.get(SEAT);
  const { code } = await retry(world, () => book("Cy"));
  if (wasFree && code) world.fail("a cancelled seat is bookable", `The last booking got ${code}.`);

  checkLocks(world);
  checkCommits(world);
  checkAnswers(world);
}
