import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { compileFunction } from "node:vm";
import { build, type Plugin } from "esbuild";
import { GUARDS, type Guard } from "./guards.js";

export type Simulation = typeof import("./schedule.js");

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

/** A function's name is a variable of its module, so a line at the module's end can give it another value. */
function removing(guard: Guard): Plugin {
  const { file, name } = GUARDS[guard];
  const path = here(`../../src/dedupe/${file}`);
  const contents = `${readFileSync(path, "utf8")}
    import { GUARDS } from ${JSON.stringify(here("guards.ts"))};
    if (typeof ${name} !== "function") throw new Error('${file} has no ${name}. Update "${guard}" in guards.ts.');
    ${name} = GUARDS["${guard}"].weaken(${name});`;
  const edited = { contents, loader: "ts" } as const;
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
