import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { compileFunction } from "node:vm";
import { build, type Plugin } from "esbuild";
import { GUARDS, type Guard } from "./guards.js";

export type Simulation = typeof import("./schedule.js");

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

function removing(guard: Guard): Plugin {
  const { file, text, replacement } = GUARDS[guard];
  const path = here(`../../src/dedupe/${file}`);
  const parts = readFileSync(path, "utf8").split(text);
  if (parts.length !== 2)
    throw new Error(`${file} must have "${text}" once. Update "${guard}" in guards.ts.`);
  const edited = { contents: parts.join(replacement), loader: "ts" } as const;
  return {
    name: guard,
    setup: (bundler) => bundler.onLoad({ filter: /\.ts$/ }, (found) => (found.path === path ? edited : null)),
  };
}

const readingRulesOnce: Plugin = {
  name: "rules",
  setup: (bundler) =>
    bundler.onResolve({ filter: /^\.\/read-rules\.js$/ }, () => ({ path: here("model/cached-rules.ts") })),
};

/**
 * The simulation and the library's source, bundled in memory. That lets a guard be taken out with no change
 * to any file, and spares the hot code the wrappers that tsx and Vitest put around functions and imports.
 */
export async function loadSimulation(without?: Guard): Promise<Simulation> {
  const { outputFiles } = await build({
    entryPoints: [here("schedule.ts")],
    bundle: true,
    write: false,
    platform: "node",
    target: "node20",
    mainFields: ["module", "main"],
    define: { "globalThis.process.env.NODE_ENV": '"production"', "process.env.NODE_ENV": '"production"' },
    plugins: without ? [readingRulesOnce, removing(without)] : [readingRulesOnce],
  });
  const module = { exports: {} };
  const run = compileFunction(outputFiles[0].text, ["module", "require"], { filename: "simulation.js" });
  run(module, createRequire(import.meta.url));
  return module.exports as Simulation;
}
