// A Vitest pool whose workers run under Node 22, which graphql 17 needs, whatever Node runs Vitest itself.
import { ForksPoolWorker, type PoolRunnerInitializer } from "vitest/node";
import { programPath } from "./programs.js";

class Node22Worker extends ForksPoolWorker {
  override readonly name = "node-22";

  // Vitest has no option for a worker's executable: it forks `process.execPath`, before its first await.
  override start(): Promise<void> {
    const own = process.execPath;
    process.execPath = programPath("node-22");
    try {
      return super.start();
    } finally {
      process.execPath = own;
    }
  }
}

export const node22Pool: PoolRunnerInitializer = {
  name: "node-22",
  createPoolWorker: (options) => new Node22Worker(options),
};
