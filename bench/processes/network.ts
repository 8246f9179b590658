// TCP proxies between loopback ports, which delay what a client sends and count its round trips.
import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { answer } from "./answer.js";

export type Question = { readonly proxyTo: string } | { readonly delayMs: number } | { readonly count: true };

/** By the scheme of the proxied URL, such as "redis:". */
export type RoundTrips = Record<string, number>;

let delayMs = 0;
let roundTrips: RoundTrips = {};
const held: { dueAt: number; send(): void }[] = [];

/** Node's timers are only accurate to a millisecond, so the event loop spins while anything is held. */
function sendWhatIsDue(): void {
  while (held[0] && held[0].dueAt <= performance.now()) held.shift()?.send();
  if (held.length > 0) setImmediate(sendWhatIsDue);
}

async function startProxy(url: URL): Promise<{ url: string }> {
  const { hostname: host, protocol } = url;
  const port = Number(url.port);
  const server = createServer({ noDelay: true }, (client) => {
    const target = connect({ host, port, noDelay: true });
    // A round trip starts when the client sends after the server has answered.
    let answered = true;
    client.on("data", (bytes) => {
      if (answered) roundTrips[protocol] = (roundTrips[protocol] ?? 0) + 1;
      answered = false;
      const waiting = held.push({ dueAt: performance.now() + delayMs, send: () => target.write(bytes) });
      if (waiting === 1) sendWhatIsDue();
    });
    target.on("data", (bytes) => {
      answered = true;
      client.write(bytes);
    });
    client.on("error", () => {}).on("close", () => target.destroy());
    target.on("error", () => {}).on("close", () => client.end());
  });
  await once(server.listen(0, host), "listening");
  return { url: Object.assign(url, { port: (server.address() as AddressInfo).port }).href };
}

answer(async (question: Question) => {
  if ("proxyTo" in question) return startProxy(new URL(question.proxyTo));
  if ("delayMs" in question) delayMs = question.delayMs;
  const counted = roundTrips;
  roundTrips = {};
  return counted;
});
