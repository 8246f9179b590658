// Transfers and withdrawals at several processes, kept apart only by keys named with `as`.
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { startCluster } from "../support/cluster.js";
import { startProcess } from "../support/processes.js";
import { missing } from "../support/programs.js";
import { seeded } from "../support/random.js";
import { startRedis } from "../support/redis.js";

const PROCESS = fileURLToPath(new URL("transfers-process.js", import.meta.url));
const ACCOUNTS = ["a", "b", "c", "d", "e", "{f}"];
const OPENING_CENTS = 1000;
const BANKS = 3;
const CALLS_PER_BANK = 120;

/** Starts a process, and returns a function that makes it run many calls at once. */
async function startBank(url: string, isCluster: boolean) {
  const child = startProcess(process.execPath, [PROCESS, JSON.stringify({ url, isCluster })], {
    stdio: ["ignore", "pipe", "pipe", "ipc"],
  });
  onTestFinished(async () => void (await child.end("SIGKILL")));
  const messages = [];
  child.channel.on("message", (message) => messages.push(message));
  await child.ready(() => messages[0]);
  return (fields: string[]) => {
    child.channel.send(fields);
    return child.ready(() => messages[1]);
  };
}

/** Two in three are transfers, some of them from an account to itself. */
function randomCalls(stream: string) {
  const random = seeded(1, stream);
  return Array.from({ length: CALLS_PER_BANK }, () => {
    const [from, cents] = [random.pick(ACCOUNTS), 1 + random.below(60)];
    const to = random.below(3) > 0 ? random.pick(ACCOUNTS) : undefined;
    const field = to
      ? `transfer(from: "${from}", to: "${to}", cents: ${cents})`
      : `withdraw(accountId: "${from}", cents: ${cents})`;
    return { from, to, cents, field };
  });
}

test.skipIf(missing("redis")).each([
  ["one Redis", false],
  ["Cluster", true],
])("on %s, every call ends and every cent is accounted for", async (_, isCluster) => {
  const redis = await (isCluster ? startCluster() : startRedis());
  onTestFinished(() => redis.stop());
  const client = redis.connect();
  await Promise.all(ACCOUNTS.map((account) => client.set(`balance:${account}`, OPENING_CENTS)));
  const { url } = redis.nodes?.[0] ?? redis;
  const banks = await Promise.all(Array.from({ length: BANKS }, () => startBank(url, isCluster)));

  const calls = banks.map((_, index) => randomCalls(`bank ${index}`));
  const answers = (
    await Promise.all(banks.map((run, index) => run(calls[index].map(({ field }) => field))))
  ).flat();
  expect(answers.filter((answer) => typeof answer !== "boolean")).toEqual([]);

  const done = calls.flat().filter((_, index) => answers[index]);
  expect(done.length).toBeGreaterThan(answers.length / 2);
  const expected = Object.fromEntries(ACCOUNTS.map((account) => [account, OPENING_CENTS]));
  for (const { from, to, cents } of done) {
    expected[from] -= cents;
    if (to) expected[to] += cents;
  }
  const balances = ACCOUNTS.map(async (account) => [account, Number(await client.get(`balance:${account}`))]);
  expect(Object.fromEntries(await Promise.all(balances))).toEqual(expected);
});
