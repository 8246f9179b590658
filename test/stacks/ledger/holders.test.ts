// Real SIGSTOP and SIGKILL on every stack. The waits take seconds, so the stacks run side by side.
import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { redisStore } from "../../../src/dedupe/redis.js";
import type { Stack } from "../../ledger/stack.js";
import { retrying } from "../../ledger/suite/races.js";
import { openRig, unavailable } from "../../ledger/suite/rig.js";
import { fileRedis } from "../../ledger/suite/seats.js";
import { startProcess } from "../../support/processes.js";
import { missing } from "../../support/programs.js";
import { until } from "../../support/until.js";
import { ALL_STACKS } from "./stacks.js";

const PROCESS = fileURLToPath(new URL("holder-process.ts", import.meta.url));
const LEASE_MS = 300;

const field = (item: string): string => `replay(item: "${item}")`;

/** A holder in a child process, and a rival in this one. They share a Redis and a database. */
async function openStage(stack: Stack) {
  const [rig, redis, prefix] = [await openRig(stack), await fileRedis(), randomUUID()];
  const setup = JSON.stringify({ stack, url: rig.url, redisUrl: redis.url, prefix, leaseMs: LEASE_MS });
  const holder = startProcess(process.execPath, ["--import", "tsx", PROCESS, setup], {
    stdio: ["ignore", "pipe", "pipe", "ipc"],
  });
  const messages = [];
  holder.channel.on("message", (message) => messages.push(message));
  const next = () => holder.ready(() => messages.shift());
  await next();
  const client = redis.connect();
  const rival = rig.server({ store: redisStore(client, { prefix, timeoutMs: 20_000 }) });
  const order = (item: string, stop = {}) => holder.channel.send({ field: field(item), ...stop });

  return {
    rig,
    holder,
    order,
    answer: async () => (await next()).answer,
    async pause(item: string, stopAt: string) {
      order(item, { stopAt, signal: "SIGSTOP" });
      expect(await next()).toEqual({ stopped: stopAt });
    },
    /** The holder reports just before it stops, so one SIGCONT could come too early. */
    async resume() {
      const { answer } = await holder.ready(() => {
        holder.signal("SIGCONT");
        return messages.shift();
      });
      return answer;
    },
    rival: (item: string) => rival.call(field(item), { finish: () => "by the rival" }),
    leaseEnded: () => until(async () => (await client.keys(`${prefix}:*`)).length === 0),
    async clear() {
      await rig.exec("delete from sales");
      for (const key of await client.keys(`${prefix}:*`)) await client.del(key);
    },
    async close() {
      await holder.end("SIGKILL");
      await rig.close();
      client.disconnect();
    },
  };
}

for (const stack of ALL_STACKS) {
  const skip = missing("redis") || unavailable(stack);
  describe(`on ${stack.name}`, { concurrent: true, skip }, () => {
    describe("a holder", { concurrent: false }, () => {
      let stage: Awaited<ReturnType<typeof openStage>>;
      beforeAll(async () => {
        stage = await openStage(stack);
        return stage.close;
      });
      beforeEach(() => stage.clear());

      test("that is paused past its lease writes nothing, and answers with its rival's result", async () => {
        await stage.pause("tea", "before once");

        expect(await retrying(() => stage.rival("tea"))).toBe("by the rival");
        expect([await stage.resume(), await stage.rig.sales()]).toEqual(["by the rival", ["tea"]]);
      });

      if (stack.endsIdleTransactions) {
        test("that is paused in its transaction loses it to its rival, and its process lives on", async () => {
          await stage.pause("jam", "in the transaction");

          expect(await retrying(() => stage.rival("jam"))).toBe("by the rival");
          expect(await stage.resume()).not.toBe("by the holder");
          for (const item of ["milk", "rye"]) {
            stage.order(item);
            expect(await stage.answer()).toBe("by the holder");
          }
          expect(await stage.rig.sales()).toEqual(["jam", "milk", "rye"]);
        });
      } else {
        test("that is paused in its transaction keeps its rival out, and then commits", async () => {
          await stage.pause("jam", "in the transaction");
          await stage.leaseEnded();
          // On SQLite the rival waits for the whole file, and may block this process while it does.
          if (stack.dialect !== "sqlite") {
            // These waits for the row outlast the idle timeout that other stacks get.
            for (let wait = 0; wait < (stack.dialect === "postgres" ? 2 : 3); wait++)
              expect(await stage.rival("jam")).toBe("DUPLICATE_IN_PROGRESS");
          }

          expect(await stage.resume()).toBe("by the holder");
          expect([await stage.rival("jam"), await stage.rig.sales()]).toEqual(["by the holder", ["jam"]]);
        });
      }

      test("that is killed after its commit is replayed", async () => {
        stage.order("oil", { stopAt: "after the commit", signal: "SIGKILL" });

        expect(await stage.holder.exited).toBeNull();
        expect([await retrying(() => stage.rival("oil")), await stage.rig.sales()]).toEqual([
          "by the holder",
          ["oil"],
        ]);
      });
    });
  });
}
