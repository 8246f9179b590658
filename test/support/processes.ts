// Child processes and temporary folders that cannot outlive this process, however it ends.
import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { chmodSync, mkdtempSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { until } from "./until.js";

export interface Child {
  readonly pid: number;
  /** Carries messages, if the process was started with an "ipc" entry in `stdio`. */
  readonly channel: Pick<ChildProcess, "send" | "on">;
  /** The exit code, or null after a fatal signal. */
  readonly exited: Promise<number | null>;
  running(): boolean;
  /** Standard output and standard error so far. */
  output(): string;
  /** Like `until`, but fails at once, with the output, if the process ends first. */
  ready<T>(condition: () => T | false | undefined | Promise<T | false | undefined>): Promise<T>;
  signal(name: NodeJS.Signals): void;
  /** Sends the signal, also to a paused process, and waits for the exit. */
  end(signal: NodeJS.Signals): Promise<number | null>;
}

const children = new Set<Child>();
let tempRoot: string | undefined;

export function startProcess(command: string, args: string[], options: SpawnOptions = {}): Child {
  const spawned = spawn(command, args, { stdio: ["ignore", "pipe", "pipe"], ...options });
  let output = "";
  const record = (text: string | Error): void => {
    output += text;
  };
  spawned.stdout?.setEncoding("utf8").on("data", record);
  spawned.stderr?.setEncoding("utf8").on("data", record);
  spawned.on("error", record);
  spawned.on("spawn", () => spawned.on("exit", afterThisProcess('kill -KILL "$1"', `${spawned.pid}`)));

  const child: Child = {
    pid: spawned.pid ?? Number.NaN,
    channel: spawned,
    exited: new Promise((resolve) =>
      spawned.on("close", (code) => {
        children.delete(child);
        resolve(code);
      }),
    ),
    running: () => children.has(child),
    output: () => output,
    async ready(condition) {
      const value = await until(() => !child.running() || condition(), { timeoutMs: 60_000 });
      if (!child.running()) throw new Error(`${command} exited with ${await child.exited}:\n${output}`);
      return value as never;
    },
    signal: (name) => void spawned.kill(name),
    end(signal) {
      child.signal(signal);
      child.signal("SIGCONT");
      return child.exited;
    },
  };
  children.add(child);
  return child;
}

export async function killChildren(): Promise<void> {
  await Promise.all([...children].map((child) => child.end("SIGKILL")));
}

export function tempDir(): string {
  if (!tempRoot) {
    tempRoot = mkdtempSync(join(tmpdir(), "graphql-dedupe-"));
    // PostgreSQL may run as another user, who has to reach its own folder.
    chmodSync(tempRoot, 0o711);
    afterThisProcess('sleep 1; rm -rf "$1"', tempRoot);
  }
  return mkdtempSync(join(tempRoot, "dir-"));
}

/**
 * Runs a shell command once this process is gone, unless the returned function is called first. Exit hooks
 * do not run in a killed test worker; a shell that waits for the end of our pipe does.
 */
function afterThisProcess(command: string, argument: string): () => void {
  const shell = spawn("/bin/sh", ["-c", `read _; ${command}`, "sh", argument], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  shell.unref();
  (shell.stdin as Socket).unref();
  return () => void shell.kill();
}
