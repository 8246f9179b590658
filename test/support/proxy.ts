// A TCP proxy between two loopback ports that loses what a network can lose.
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { LOOPBACK, reservePort } from "./ports.js";

export interface TcpProxy {
  readonly port: number;
  /** The given URL with the proxy's port. */
  reroute(url: string): string;
  /** Swallows the next bytes that the target sends and cuts their connection. Resolves with those bytes. */
  dropNextResponse(): Promise<string>;
  /** Cuts every open connection. New ones work. */
  cut(): void;
  stop(): Promise<void>;
}

export async function startProxy(targetPort: number): Promise<TcpProxy> {
  const port = await reservePort();
  const sockets = new Set<Socket>();
  const drops: ((response: string) => void)[] = [];

  const server = createServer({ noDelay: true }, (client) => {
    const target = connect({ host: LOOPBACK, port: targetPort, noDelay: true });
    for (const socket of [client, target]) {
      sockets.add(socket);
      socket.on("error", () => {}).on("close", () => sockets.delete(socket));
    }
    client.on("close", () => target.destroy()).pipe(target);
    target.on("close", () => client.end());
    target.on("data", (bytes) => {
      const drop = drops.shift();
      if (!drop) return void client.write(bytes);
      client.destroy();
      drop(bytes.toString());
    });
  });
  await once(server.listen(port, LOOPBACK).unref(), "listening");

  function cut(): void {
    for (const socket of sockets) socket.destroy();
  }
  return {
    port,
    reroute: (url) => Object.assign(new URL(url), { port }).href,
    dropNextResponse: () => new Promise((resolve) => drops.push(resolve)),
    cut,
    async stop() {
      cut();
      await once(server.close(), "close");
    },
  };
}
