// Steers a worker process, whose one mutation can halt at an exact point of its resolver.
import { fileURLToPath } from "node:url";
import type { Answer } from "../support/client.js";
import { type Child, startProcess } from "../support/processes.js";

export interface WorkerSetup {
  redisUrl: string;
  databaseUrl: string;
  /** The arguments of the directive. */
  rule: string;
  leaseMs: number;
  timeoutMs: number;
  withLedger: boolean;
}

type Point = "beforeWrite" | "inTransaction" | "afterCommit";

interface Message {
  type: "ready" | "halted" | "writing" | "event" | "answered";
  id?: number;
  aborted?: boolean;
  event?: { type: string; source?: string; operation?: string };
  result?: Pick<Answer<{ order: { id: string } | null }>, "data" | "errors">;
}

export interface WorkerCall {
  /** The order's id, or else the error's code or message. */
  answer(): Promise<{ id: string } | { error: string }>;
  answered(): boolean;
  /** Whether the claim's signal had aborted when the resolver went to write; undefined if it never did. */
  abortedAtWrite(): boolean | undefined;
  events(): Message["event"][];
  resume(word?: { fail: boolean }): void;
}

export interface Worker {
  readonly child: Child;
  call(item: string): WorkerCall;
  /** Resolves once the call has halted. */
  haltAt(point: Point, item: string): Promise<WorkerCall>;
  /** Has the worker close its own connections, and gives the code with which it then exits by itself. */
  leave(): Promise<number | null>;
}

const PROCESS = fileURLToPath(new URL("worker-process.js", import.meta.url));

export async function startWorker(setup: WorkerSetup): Promise<Worker> {
  const child = startProcess(process.execPath, [PROCESS, JSON.stringify(setup)], {
    stdio: ["ignore", "pipe", "pipe", "ipc"],
  });
  const messages: Message[] = [];
  child.channel.on("message", (message: Message) => messages.push(message));
  const received = (type: Message["type"], id?: number): Message[] =>
    messages.filter((message) => message.type === type && message.id === id);
  const arrival = (type: Message["type"], id?: number): Promise<Message> =>
    child.ready(() => received(type, id)[0]);
  let calls = 0;

  function call(item: string, haltAt?: Point): WorkerCall {
    const id = ++calls;
    child.channel.send({ type: "call", id, item, haltAt });
    return {
      async answer() {
        const { result } = await arrival("answered", id);
        const error = result?.errors?.[0];
        return result?.data?.order ?? { error: `${error?.extensions?.code ?? error?.message}` };
      },
      answered: () => received("answered", id).length > 0,
      abortedAtWrite: () => received("writing", id)[0]?.aborted,
      events: () => received("event", id).map(({ event }) => event),
      resume: (word) => void child.channel.send({ type: "resume", id, ...word }),
    };
  }

  await arrival("ready");
  return {
    child,
    call,
    async haltAt(point, item) {
      const halting = call(item, point);
      await arrival("halted", calls);
      return halting;
    },
    leave() {
      child.channel.send({ type: "leave" });
      return child.exited;
    },
  };
}
