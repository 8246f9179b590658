// Runs the files of processes/ on plain Node, each contender in a process of its own.
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import { startProcess } from "../test/support/processes.js";

export interface Worker<Question, Answer> {
  ask(question: Question): Promise<Answer>;
}

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

/** Compiled ahead, since tsx wraps every function that it loads and would slow the peers' code. */
function compile(file: string): string {
  const outfile = here(`../.tools/bench/${file}.js`);
  const entryPoints = [here(`processes/${file}.ts`)];
  buildSync({ entryPoints, outfile, bundle: true, packages: "external", platform: "node", format: "esm" });
  return outfile;
}

/** Resolves once the process has sent its first message. */
export async function startWorker<Question extends object, Answer>(
  file: string,
  args: string[],
): Promise<Worker<Question, Answer>> {
  const child = startProcess(process.execPath, [compile(file), ...args], {
    stdio: ["ignore", "pipe", "pipe", "ipc"],
    env: { NODE_ENV: "production" },
  });
  let settle: { resolve(answer: Answer): void; reject(error: Error): void };
  const next = (): Promise<Answer> =>
    new Promise((resolve, reject) => {
      settle = { resolve, reject };
    });
  child.channel.on("message", (answer) => settle.resolve(answer as Answer));
  void child.exited.then(() => settle.reject(new Error(`${file} ${args[0]} ended:\n${child.output()}`)));
  await next();
  return {
    ask(question) {
      child.channel.send(question);
      return next();
    },
  };
}
