// A Vitest pool whose workers run under a given Node, whatever Node runs Vitest itself.
import { ForksPoolWorker, type PoolRunnerInitializer } from "vitest/node";
import { type NodeBuild, programPath } from "./programs.js";

export function nodePool(node: NodeBuild): PoolRunnerInitializer {
  class Worker extends ForksPoolWorker {
    override readonly name = node;

    // Vitest has no option for a worker's executable: it forks `process.execPath`, before its first await.
    override start(): Promise<void> {
      const own = process.execPath;
      process.execPath = programPath(node);
      try {
        return super.start();
      } finally {
        process.execPath = own;
      }
    }
  }
  return { name: node, createPoolWorker: (options) => new Worker(options) };
}
