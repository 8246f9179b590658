import type { Server } from "node:net";
import { setImmediate } from "node:timers/promises";

/** How long new connections may keep queued work waiting at a stretch. */
const MAX_ACCEPTING_MS = 400;

/**
 * Makes the function with which the queues wait for their next turn of the event loop.
 *
 * Node accepts only one connection in each turn. If every turn also held 20 ms of work, the last of 600 new
 * connections would wait 12 seconds, unseen. So the turns stay empty for as long as each brings a connection.
 */
export function turnsBetweenConnections(server: Server): () => Promise<void> {
  let accepted = 0;
  server.on("connection", () => accepted++);
  return async () => {
    const deadline = performance.now() + MAX_ACCEPTING_MS;
    let before: number;
    do {
      before = accepted;
      await setImmediate();
    } while (accepted > before && performance.now() < deadline);
  };
}
