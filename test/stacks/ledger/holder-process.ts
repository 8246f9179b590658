// A server in a process of its own, on one stack. It runs the calls that its parent sends, and stops itself
// with a real signal at the point that the parent names.
import { Redis } from "ioredis";
import { redisStore } from "../../../src/dedupe/redis.js";
import { serverOn } from "../../ledger/server.js";
import { connect } from "../../ledger/stack.js";

const { stack, url, redisUrl, prefix, leaseMs } = JSON.parse(process.argv[2]);
const { ledger, insert } = await connect(stack, url, 2);
const redis = new Redis(redisUrl);

function pass(point: string, { stopAt, signal }): void {
  if (stopAt !== point) return;
  process.send?.({ stopped: point });
  process.kill(process.pid, signal);
}

async function resolve({ item }, info, order) {
  pass("before once", order);
  const finish = () => {
    pass("in the transaction", order);
    return "by the holder";
  };
  const value = await ledger.once(info, (tx) => {
    const writing = insert(tx, item);
    return stack.synchronous ? finish() : Promise.resolve(writing).then(finish);
  });
  pass("after the commit", order);
  return value;
}

const { call } = serverOn({
  ledger,
  leaseMs,
  resolve,
  store: redisStore(redis, { prefix, timeoutMs: 20_000 }),
});
process.on("message", async (order) => process.send?.({ answer: await call(order.field, order) }));
await redis.ping();
process.send?.({ ready: true });
