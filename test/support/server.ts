// The built GraphQL server as a process of its own, in an empty folder and with only the given settings.
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { type Answer, graphql, type RequestOptions } from "./client.js";
import { LOOPBACK, reservePort } from "./ports.js";
import { type Child, startProcess, tempDir } from "./processes.js";

export interface Server {
  readonly port: number;
  /** Scheme, host and port, for the other routes. */
  readonly origin: string;
  /** The GraphQL endpoint. */
  readonly url: string;
  graphql<Data = Record<string, unknown>>(
    query: string,
    variables?: object,
    options?: RequestOptions,
  ): Promise<Answer<Data>>;
  /** The current process, for its id and its exit. */
  child(): Child;
  /** Everything printed since the last start. */
  output(): string;
  /** The JSON lines of the output. */
  logs(): Record<string, unknown>[];
  pause(): void;
  resume(): void;
  kill(): Promise<void>;
  /** Sends SIGTERM and returns the exit code. */
  stop(): Promise<number | null>;
  /** Kills the server if it runs, and starts it on the same port, in the same folder. */
  restart(): Promise<void>;
  /** Restarts it from the build in that folder, or from this checkout's. */
  deploy(root?: string): Promise<void>;
}

/** The memory budget follows the heap's limit, which includes a young generation that is four times as large on Node 24. */
export const SMALL_HEAP = { NODE_OPTIONS: "--max-old-space-size=256 --max-semi-space-size=16" };

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** Starts `graphql-dedupe <args>`, from the build in `root`. */
export function startCommand(
  args: string[],
  env: Record<string, string> = {},
  cwd = tempDir(),
  root = ROOT,
): Child {
  return startProcess(process.execPath, [join(root, "dist/app/cli/main.js"), ...args], {
    cwd,
    env: { PATH: process.env.PATH, ...env },
  });
}

/** Rejects, with the exit code and the output in the message, if the server refuses to start. */
export async function startServer(
  env: Record<string, string> = {},
  cwd = tempDir(),
  root = ROOT,
  start = startCommand,
): Promise<Server> {
  const port = await reservePort();
  const origin = `http://${LOOPBACK}:${port}`;
  const url = `${origin}/graphql`;
  let child: Child;

  async function launch(): Promise<void> {
    child = start(["serve"], { ...env, PORT: `${port}` }, cwd, root);
    // The log line that says "listening" is not printed at every LOG_LEVEL.
    await child.ready(async () => (await fetch(`${origin}/healthz`, { method: "HEAD" })).ok);
  }
  async function kill(): Promise<void> {
    await child.end("SIGKILL");
  }

  await launch();
  return {
    port,
    origin,
    url,
    graphql: (query, variables, options) => graphql(url, query, variables, options),
    child: () => child,
    output: () => child.output(),
    logs: () => (child.output().match(/^\{.*\}$/gm) ?? []).map((line) => JSON.parse(line)),
    pause: () => child.signal("SIGSTOP"),
    resume: () => child.signal("SIGCONT"),
    kill,
    stop: () => child.end("SIGTERM"),
    restart: () => kill().then(launch),
    deploy(next = ROOT) {
      root = next;
      return kill().then(launch);
    },
  };
}
