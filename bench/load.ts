// Sends orders over HTTP. On bare sockets, since node:http would take a core's worth from the servers.
import { once } from "node:events";
import { connect } from "node:net";
import { LOOPBACK } from "../test/support/ports.js";
import { keepCalling, type Work } from "./rounds.js";

export const ITEMS_PER_ORDER = 2;

const QUERY = "mutation ($input: CreateOrderInput!) { createOrder(input: $input) { id totalCents } }";
const PLACED = /\r\n\r\n\{"data":\{"createOrder":\{"id":"\d+","totalCents":\d+\}\}\}\n$/;

let sent = 0;

/** An order that equals no other. */
export function requestFor(items: readonly object[]): string {
  const body = JSON.stringify({
    query: QUERY,
    variables: { input: { userId: "1", items, note: `order ${sent++}` } },
  });
  const head = `Host: ${LOOPBACK}\r\nContent-Type: application/json\r\nContent-Length: ${body.length}`;
  return `POST /graphql HTTP/1.1\r\n${head}\r\n\r\n${body}`;
}

export const itemsOf = (length: number): object[] =>
  Array.from({ length }, (_, index) => ({ sku: `sku ${index}`, quantity: 2, unitPriceCents: 450 }));

/** No two orders are equal, and every answer must be an order. */
export async function placeOrders(
  port: number,
  forMs: number,
  { connections = 64, items = itemsOf(ITEMS_PER_ORDER) }: { connections?: number; items?: object[] } = {},
): Promise<Work> {
  const sockets = Array.from({ length: connections }, () =>
    connect({ port, host: LOOPBACK, noDelay: true }).setEncoding("utf8"),
  );
  const work = await keepCalling(connections, forMs, async (caller) => {
    const socket = sockets[caller] as (typeof sockets)[number];
    socket.write(requestFor(items));
    let response = "";
    // Apollo ends its JSON with a line feed.
    while (!response.endsWith("}\n")) response += await once(socket, "data");
    if (!PLACED.test(response)) throw new Error(`An order was not placed:\n${response}`);
  });
  for (const socket of sockets) socket.destroy();
  return work;
}
