// Ports that stay ours while a server restarts, however many test processes run side by side.
import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

export const LOOPBACK = "127.0.0.1";

// A Cluster node also listens 10,000 above its port. Both ranges lie below the ephemeral one (32,768 up),
// where an outgoing connection could take the port of a server that is down.
const FIRST_PORT = 12_000;
const CLUSTER_BUS_OFFSET = 10_000;

/** The reservation is a UDP socket on the same number: exclusive, and freed when this process ends. */
export async function reservePort(): Promise<number> {
  for (;;) {
    const port = FIRST_PORT + randomInt(CLUSTER_BUS_OFFSET);
    const reservation = createSocket("udp4").unref();
    try {
      await once(reservation.bind(port, LOOPBACK), "listening");
      await listenOnce(port);
      await listenOnce(port + CLUSTER_BUS_OFFSET);
      return port;
    } catch (error) {
      reservation.close();
      if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE") throw error;
    }
  }
}

async function listenOnce(port: number): Promise<void> {
  const server = createServer().listen(port, LOOPBACK);
  await once(server, "listening");
  await once(server.close(), "close");
}
