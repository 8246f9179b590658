// Many clients of one server, which note how each request ended and how long it took. On bare sockets, as in load.ts.
import { connect, type Socket } from "node:net";
import { LOOPBACK } from "../test/support/ports.js";

/** A client closes its connection after this long without an answer. */
const GIVE_UP_MS = 8000;

export type Outcome = "placed" | "replayed" | "busy" | "invalid" | "unanswered";

/** A kept-alive connection, with one request at a time. */
class Connection {
  readonly #socket: Socket;
  #response = "";
  #resolve: ((response: string | undefined) => void) | undefined;

  constructor(port: number) {
    this.#socket = connect({ port, host: LOOPBACK, noDelay: true }).setEncoding("utf8");
    this.#socket.on("error", () => {}).on("close", () => this.#resolve?.(undefined));
    this.#socket.on("data", (text: string) => {
      this.#response += text;
      const [head, length] = /^.*?content-length: (\d+).*?\r\n\r\n/is.exec(this.#response) ?? [];
      if (!head || Buffer.byteLength(this.#response) < head.length + Number(length)) return;
      this.#resolve?.(this.#response);
      if (/^connection: close/im.test(head)) this.close();
    });
  }

  get isOpen(): boolean {
    return this.#socket.writable;
  }

  /** Undefined if no whole response came. */
  send(request: string | Buffer): Promise<string | undefined> {
    const timer = setTimeout(() => this.close(), GIVE_UP_MS);
    this.#response = "";
    this.#socket.write(request);
    return new Promise<string | undefined>((resolve) => {
      this.#resolve = resolve;
    }).finally(() => clearTimeout(timer));
  }

  close(): void {
    this.#socket.destroy();
  }
}

function outcomeOf(response: string | undefined): Outcome {
  if (response === undefined) return "unanswered";
  if (response.includes('"createOrder":{"id"'))
    return response.includes('"replayed"') ? "replayed" : "placed";
  if (response.includes("SERVER_BUSY")) return "busy";
  if (response.includes("BAD_USER_INPUT")) return "invalid";
  throw new Error(`An unexpected answer:\n${response}`);
}

export class Crowd {
  readonly counts: Record<Outcome, number> = { placed: 0, replayed: 0, busy: 0, invalid: 0, unanswered: 0 };
  /** From before the connection was opened, if the request needed a new one. */
  slowestMs = 0;
  readonly #port: number;
  readonly #idle: Connection[] = [];

  constructor(port: number) {
    this.#port = port;
  }

  /** On an idle connection if there is one, and else on a new one. */
  async send(request: string | Buffer): Promise<void> {
    let connection = this.#idle.pop();
    if (!connection?.isOpen) connection = new Connection(this.#port);
    await this.#sendOn(connection, request);
    this.#idle.push(connection);
  }

  async sendOnNewConnection(request: string | Buffer): Promise<void> {
    const connection = new Connection(this.#port);
    await this.#sendOn(connection, request);
    connection.close();
  }

  close(): void {
    for (const connection of this.#idle.splice(0)) connection.close();
  }

  async #sendOn(connection: Connection, request: string | Buffer): Promise<void> {
    const sentAt = performance.now();
    this.counts[outcomeOf(await connection.send(request))]++;
    this.slowestMs = Math.max(this.slowestMs, performance.now() - sentAt);
  }
}
