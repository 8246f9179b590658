// A user's project, in which "graphql-dedupe" is this build and every other package is the one installed here.
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { folderWith, ROOT } from "../cli/run.js";

export function projectWith(files: Record<string, string>): string {
  const all = { "package.json": '{ "type": "module" }', ...files };
  const outer = folderWith(
    Object.fromEntries(Object.entries(all).map(([name, text]) => [`project/${name}`, text])),
  );
  const project = join(outer, "project");
  symlinkSync(join(ROOT, "node_modules"), join(outer, "node_modules"));
  mkdirSync(join(project, "node_modules"));
  symlinkSync(ROOT, join(project, "node_modules/graphql-dedupe"));
  return project;
}
