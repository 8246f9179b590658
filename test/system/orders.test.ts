// createOrder at two servers, when a response or a write is lost.
import { execFileSync } from "node:child_process";
import { statSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { readOrders } from "../chaos/history.js";
import { missing, onPath } from "../support/programs.js";
import { startProxy } from "../support/proxy.js";
import { createOrder, newCustomer } from "../support/shop.js";
import { DIALECTS, twoServers } from "./stage.js";

const KEY_PLACES = {
  "no key": {},
  "a key in the argument": { key: "first" },
  "a key in the header": { headers: { "idempotency-key": "second" } },
};

describe.skipIf(missing("redis")).each(DIALECTS)("two servers on %s", (dialect) => {
  test("a client whose response was dropped gets its order by retrying, also after a wipe", async () => {
    const { a, b, redis, orders } = await twoServers(dialect);
    const orderFor = await newCustomer(a.url);
    const proxy = await startProxy(a.port);
    onTestFinished(proxy.stop);
    const placed = [];

    for (const [place, options] of Object.entries(KEY_PLACES)) {
      const dropped = proxy.dropNextResponse();
      await expect(createOrder(proxy.reroute(a.url), orderFor(place), options)).rejects.toThrow(
        "socket hang up",
      );
      const order = JSON.parse((await dropped).split("\r\n\r\n")[1] ?? "").data.createOrder;
      placed.push(order);

      for (const from of ["Redis", "the ledger"]) {
        expect(await createOrder(b.url, orderFor(place), options), `${place}, from ${from}`).toMatchObject({
          data: { createOrder: order },
          headers: { "idempotent-replayed": "true" },
        });
        await redis.flush();
      }
    }
    expect(await orders()).toEqual(placed);
  });

  test("different orders without keys, and equal orders under two keys, are two orders each time", async () => {
    const { a, b, orders } = await twoServers(dialect);
    const orderFor = await newCustomer(a.url);
    const answers = await Promise.all([
      createOrder(a.url, orderFor("tea")),
      createOrder(b.url, orderFor("coffee")),
      createOrder(a.url, orderFor("milk"), { key: "first" }),
      createOrder(b.url, orderFor("milk"), { key: "second" }),
    ]);
    expect(await orders()).toHaveLength(4);
    expect(new Set(answers.map(({ data }) => data?.createOrder))).toEqual(new Set(await orders()));
  });
});

// A limit on file size makes the kernel refuse SQLite's writes, as a full disk does, and needs no root.
test.skipIf(missing("redis") || !onPath("prlimit"))(
  "when the disk fills during shared commits, exactly the acknowledged orders exist, and the rest can be retried",
  async () => {
    const { a, databaseUrl } = await twoServers("sqlite");
    const orderFor = await newCustomer(a.url);
    const limitFiles = (bytes: number | "unlimited") =>
      execFileSync("prlimit", [`--pid=${a.child().pid}`, `--fsize=${bytes}:`]);
    const notes = Array.from({ length: 300 }, (_, index) => `${index} `.padEnd(1500, "x"));
    const place = (note: string) => createOrder(a.url, orderFor(note), { key: note.slice(0, 9) });
    const stored = async () => new Map((await readOrders(databaseUrl)).map(({ note, id }) => [note, id]));

    limitFiles(statSync(`${databaseUrl}-wal`).size + 400_000);
    const answers = [await place(notes[0] as string), ...(await Promise.all(notes.slice(1).map(place)))];
    const ids = answers.map(({ data }) => data?.createOrder?.id);
    const written = await stored();
    expect(notes.map((note) => written.get(note))).toEqual(ids);
    expect(written.size).toBeGreaterThan(0);
    const codes = answers.flatMap(({ errors }) => errors?.[0]?.extensions.code ?? []);
    expect(new Set(codes)).toEqual(new Set(["DATABASE_UNAVAILABLE"]));

    limitFiles("unlimited");
    const retried = await Promise.all(notes.map(place));
    const all = await stored();
    expect(retried.map(({ data }) => data?.createOrder?.id)).toEqual(notes.map((note) => all.get(note)));
    expect((await readOrders(databaseUrl)).map(({ missing }) => missing)).toEqual(notes.map(() => 0));
  },
);
