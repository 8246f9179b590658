// createOrder over HTTP, against a server assembled by hand and one that does nothing.
import { ok } from "node:assert";
import { reservePort } from "../test/support/ports.js";
import { placeOrders } from "./load.js";
import { type Comparison, interleave, type Plan, rateOf } from "./rounds.js";
import { assertStored, type Dialect, shopsOn } from "./shop.js";
import { startWorker } from "./workers.js";

const NAMES = ["dedupe", "by hand", "empty"] as const;

export async function orders(plan: Plan, dialect: Dialect): Promise<Comparison[]> {
  const newShop = await shopsOn(dialect);
  const [ours, theirs] = [await newShop(), await newShop()];
  await theirs.server.stop();
  const ports = { dedupe: ours.server.port, "by hand": await reservePort(), empty: await reservePort() };
  for (const name of ["by hand", "empty"] as const)
    await startWorker("servers", [name, `${ports[name]}`, theirs.redis.url, theirs.databaseUrl]);

  const placed = { dedupe: 0, "by hand": 0, empty: 0 };
  const rates = await interleave(plan, NAMES, async (name) => {
    const work = await placeOrders(ports[name], plan.roundMs);
    placed[name] += work.done;
    if (name === "dedupe") {
      ok((await ours.redis.call<number>("DBSIZE")) >= work.done, "Orders have no record in Redis.");
      ok((await ours.count("dedupe_claims")) >= work.done, "Orders have no row in the ledger.");
    }
    return rateOf(work);
  });
  await assertStored(ours, placed.dedupe);
  await assertStored(theirs, placed["by hand"]);

  const common = { work: `createOrder on ${dialect}`, unit: "/s", ours: rates.dedupe } as const;
  return [
    { ...common, peer: "Apollo + redlock + Drizzle", theirs: rates["by hand"] },
    { ...common, peer: "Apollo, empty resolver", theirs: rates.empty },
  ];
}
