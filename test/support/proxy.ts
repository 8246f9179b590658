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
  /** The same, for the response to the next request that matches. */
  dropResponseTo(request: RegExp): void;
  /** Cuts every open connection. New ones work. */
  cut(): void;
  /** Every open connection stays open and passes nothing on, as when its far end has vanished. New ones work. */
  freeze(): void;
  stop(): Promise<void>;
}

export async function startProxy(targetPort: number): Promise<TcpProxy> {
  const port = await reservePort();
  const sockets = new Set<Socket>();
  const drops: ((response: string) => void)[] = [];
  let doomed: RegExp | undefined;

  const server = createServer({ noDelay: true }, (client) => {
    const target = connect({ host: LOOPBACK, port: targetPort, noDelay: true });
    for (const socket of [client, target]) {
      sockets.add(socket);
      socket.on("error", () => {}).on("close", () => sockets.delete(socket));
    }
    client.on("close", () => target.destroy()).pipe(target);
    let dropsResponse = false;
    client.on("data", (bytes) => {
      if (!doomed?.test(bytes.toString())) return;
      doomed = undefined;
      dropsResponse = true;
    });
    target.on("close", () => client.end());
    target.on("data", (bytes) => {
      if (dropsResponse) return void client.destroy();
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
    dropResponseTo(request) {
      doomed = request;
    },
    cut,
    freeze() {
      for (const socket of sockets) socket.unpipe().resume();
    },
    async stop() {
      cut();
      await once(server.close(), "close");
    },
  };
}
