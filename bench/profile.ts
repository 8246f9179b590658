// --profile: a CPU profile of our contender's process, from when it is ready to the end of its row.
import { existsSync, readFileSync, rmSync } from "node:fs";
import type { Profiler as Inspector } from "node:inspector";
import { pathToFileURL } from "node:url";
import type { Child } from "../test/support/processes.js";
import { compile } from "./workers.js";

const LINES = 20;

type Start<Process> = (env: Record<string, string>) => Promise<Process>;

/** Prints the packages and the functions with the most time of their own. Idle time is left out. */
function summarize({ nodes }: Inspector.Profile): void {
  const busy = nodes.filter(({ callFrame }) => callFrame.functionName !== "(idle)");
  const total = busy.reduce((sum, { hitCount = 0 }) => sum + hitCount, 0);
  const print = (nameOf: (frame: Inspector.ProfileNode["callFrame"]) => string): void => {
    const hits = new Map<string, number>();
    for (const { callFrame, hitCount = 0 } of busy)
      hits.set(nameOf(callFrame), (hits.get(nameOf(callFrame)) ?? 0) + hitCount);
    for (const [name, count] of [...hits].toSorted(([, a], [, b]) => b - a).slice(0, LINES))
      console.log(`${((100 * count) / total).toFixed(1).padStart(6)}%  ${name}`);
    console.log();
  };
  const short = (url: string): string => url.replace(/^.*\/(node_modules|dist|\.tools|generated)\//, "");
  print(({ url, functionName }) => /^node:|^@[^/]+\/[^/]+|^[^/]+/.exec(short(url))?.[0] ?? functionName);
  print(({ url, functionName, lineNumber }) =>
    url ? `${functionName || "(anonymous)"} ${short(url)}:${lineNumber + 1}` : functionName,
  );
}

export class Profiler {
  #file: string | undefined;
  #child: Child | undefined;

  /** Does nothing without a file. */
  constructor(file: string | undefined) {
    this.#file = file;
  }

  /** Starts one of our contenders. Only the first of a row is profiled. */
  async launch<Process extends { child: Child | (() => Child) }>(start: Start<Process>): Promise<Process> {
    if (!this.#file || this.#child) return start({});
    rmSync(this.#file, { force: true });
    const preload = pathToFileURL(await compile("profiler"));
    const started = await start({ NODE_OPTIONS: `--import ${preload}`, PROFILE_FILE: this.#file });
    this.#child = typeof started.child === "function" ? started.child() : started.child;
    this.#child.signal("SIGUSR2");
    return started;
  }

  /** A row that ends its own processes calls this first. Later calls do nothing. */
  async save(): Promise<void> {
    const file = this.#file;
    if (!file || !this.#child) return;
    this.#file = undefined;
    this.#child.signal("SIGUSR2");
    await this.#child.ready(() => existsSync(file));
    console.log(`Own CPU time by package, and then by function, from ${file}`);
    summarize(JSON.parse(readFileSync(file, "utf8")));
  }
}
