// createOrder over HTTP, against a server assembled by hand and one that does nothing.
import { ok } from "node:assert";
import { startPgBouncer } from "../test/support/pgbouncer.js";
import { reservePort } from "../test/support/ports.js";
import { forEachName, SIDES, withBaseline } from "./contenders.js";
import { placeOrders } from "./load.js";
import { startNetwork } from "./network.js";
import { POOL_SIZE } from "./pool-size.js";
import { type Comparison, interleave, type Plan, rateOf, type Work } from "./rounds.js";
import { assertStored, type Dialect, type Route, type Shop, shopsOn } from "./shop.js";
import { startWorker } from "./workers.js";

const BY_HAND = "Apollo + redlock + Drizzle";
const EMPTY = "Apollo, empty resolver";
const WARM_UP_ROUNDS = 4;

type Name = "dedupe" | typeof BY_HAND | typeof EMPTY;

interface Servers {
  readonly ours: Shop;
  /** One contender's turn. */
  place(name: Name, connections: number): Promise<Work>;
  assertAllStored(): Promise<void>;
}

async function startServers(
  plan: Plan,
  dialect: Dialect,
  { route, pooled }: { route?: Route; pooled?: true } = {},
): Promise<Servers> {
  const newShop = await shopsOn(dialect, route);
  const [ours, theirs] = [await newShop(plan.profiler), await newShop()];
  await theirs.server.stop();
  const ports = { dedupe: ours.server.port, [BY_HAND]: await reservePort(), [EMPTY]: await reservePort() };
  await startWorker("servers", [
    pooled ? "by hand, pooled" : "by hand",
    `${ports[BY_HAND]}`,
    ...theirs.serverUrls,
  ]);
  await startWorker("servers", ["empty", `${ports[EMPTY]}`]);
  const placed = { dedupe: 0, [BY_HAND]: 0, [EMPTY]: 0 };
  // One round on PostgreSQL is too few orders for V8 to optimise a server's code.
  for (const name of ["dedupe", BY_HAND] as const)
    placed[name] = (await placeOrders(ports[name], WARM_UP_ROUNDS * plan.roundMs)).done;
  return {
    ours,
    async place(name, connections) {
      const work = await placeOrders(ports[name], plan.roundMs, { connections });
      placed[name] += work.done;
      if (name === "dedupe") {
        ok((await ours.redis.call<number>("DBSIZE")) >= work.done, "Orders have no record in Redis.");
        ok((await ours.count("dedupe_claims")) >= work.done, "Orders have no row in the ledger.");
      }
      return work;
    },
    async assertAllStored() {
      await assertStored(ours, placed.dedupe);
      await assertStored(theirs, placed[BY_HAND]);
    },
  };
}

/** Our server against the same at another commit. */
async function againstBaseline(plan: Plan, dialect: Dialect, work: string): Promise<Comparison[]> {
  const newShop = await shopsOn(dialect);
  const shops = { ours: await newShop(plan.profiler), theirs: await newShop(undefined, plan.baseline) };
  const placed = await forEachName(
    SIDES,
    async (side) => (await placeOrders(shops[side].server.port, WARM_UP_ROUNDS * plan.roundMs)).done,
  );
  const rates = await interleave(plan, SIDES, async (side) => {
    const turn = await placeOrders(shops[side].server.port, plan.roundMs);
    placed[side] += turn.done;
    return rateOf(turn);
  });
  const megabytes = await forEachName(SIDES, async (side) => {
    await assertStored(shops[side], placed[side]);
    return Math.round((await shops[side].metric("process_resident_memory_bytes")) / 1e6);
  });
  return [withBaseline(plan, { work, peer: "", unit: "/s", ...rates, megabytes })];
}

export async function orders(plan: Plan, dialect: Dialect): Promise<Comparison[]> {
  const work = `createOrder on ${dialect}`;
  if (plan.baseline) return againstBaseline(plan, dialect, work);
  const servers = await startServers(plan, dialect);
  const peers = [BY_HAND, EMPTY] as const;
  const rates = await interleave(plan, ["dedupe", ...peers], async (name) =>
    rateOf(await servers.place(name, 64)),
  );
  await servers.assertAllStored();
  return peers.map((peer) => ({ work, peer, unit: "/s", ours: rates.dedupe, theirs: rates[peer] }));
}

/** Behind a pooler, neither side can prepare a statement. */
export async function pooledOrders(plan: Plan): Promise<Comparison[]> {
  const route: Route = async (url) => (url.startsWith("postgres") ? startPgBouncer(url, POOL_SIZE) : url);
  const servers = await startServers(plan, "PostgreSQL", { route, pooled: true });
  const rates = await interleave(plan, ["dedupe", BY_HAND], async (name) =>
    rateOf(await servers.place(name, 64)),
  );
  await servers.assertAllStored();
  const work = "createOrder on PostgreSQL, through PgBouncer";
  return [{ work, peer: BY_HAND, unit: "/s", ours: rates.dedupe, theirs: rates[BY_HAND] }];
}

/** With one client and distant servers, an order's time is mostly its round trips. */
export async function distantOrders(plan: Plan): Promise<Comparison[]> {
  const network = await startNetwork();
  const servers = await startServers(plan, "PostgreSQL", { route: network.reroute });
  const names = ["dedupe", BY_HAND] as const;
  await network.add(1, servers.ours.redis.url, servers.ours.databaseUrl);

  const lastTurn = new Map<Name, string>();
  const rates = await interleave(plan, names, async (name) => {
    const turn = await network.tripsDuring(() => servers.place(name, 1));
    lastTurn.set(
      name,
      `${turn.redis.toFixed(1)} round trips to Redis and ${turn.postgres.toFixed(1)} to PostgreSQL`,
    );
    return rateOf(turn);
  });
  await servers.assertAllStored();
  for (const [name, trips] of lastTurn) console.log(`${name}: an order takes ${trips}`);
  const work = "createOrder on PostgreSQL, 1 client, 1 ms away";
  return [{ work, peer: BY_HAND, unit: "/s", ours: rates.dedupe, theirs: rates[BY_HAND] }];
}
