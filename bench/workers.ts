// Runs each contender on plain Node, in a process of its own.
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build, type Plugin } from "esbuild";
import { type Child, startProcess } from "../test/support/processes.js";
import type { Baseline } from "./baseline.js";

export interface Worker<Question, Answer> {
  readonly child: Child;
  ask(question: Question): Promise<Answer>;
}

const fromRoot = (path: string): string => fileURLToPath(new URL(`../${path}`, import.meta.url));

/** The package can import itself by name only from its own folders, and test/stacks is another package. */
const buildIn = (root: string): Plugin => ({
  name: "this-build",
  setup: (esbuild) =>
    esbuild.onResolve({ filter: /^graphql-dedupe/ }, ({ path }) => {
      const { exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
      const entry = exports[path.replace("graphql-dedupe", ".")];
      if (!entry) throw new Error(`That commit has no entry ${path}.`);
      return { path: pathToFileURL(join(root, entry.default)).href, external: true };
    }),
});

/**
 * Compiled ahead, since tsx wraps every function that it loads and would slow the peers' code. `file` is in
 * bench/processes, or with the prefix "stacks/" in test/stacks/bench, and the output sees the same packages.
 */
export async function compile(file: string, baseline?: Baseline): Promise<string> {
  const [from, to] = file.startsWith("stacks/")
    ? ["test/stacks/bench", "test/stacks/generated/bench"]
    : ["bench/processes", ".tools/bench"];
  const outfile = fromRoot(`${to}/${basename(file)}${baseline?.commit ?? ""}.js`);
  await build({
    entryPoints: [fromRoot(`${from}/${basename(file)}.ts`)],
    outfile,
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
    plugins: [buildIn(baseline?.root ?? fromRoot(""))],
  });
  return outfile;
}

/** Resolves once the process has sent its first message. */
export async function startWorker<Question extends object, Answer>(
  file: string,
  args: string[],
  env: Record<string, string> = {},
  baseline?: Baseline,
): Promise<Worker<Question, Answer>> {
  const child = startProcess(process.execPath, [await compile(file, baseline), ...args], {
    stdio: ["ignore", "pipe", "pipe", "ipc"],
    env: { NODE_ENV: "production", ...env },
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
    child,
    ask(question) {
      child.channel.send(question);
      return next();
    },
  };
}
