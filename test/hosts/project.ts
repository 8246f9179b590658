// A user's project, in which both of our packages are this build. Every other package is the one that the
// repository has installed or, failing that, the one in test/stacks.
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { folderWith, ROOT } from "../cli/run.js";

export function projectWith(files: Record<string, string>): string {
  const all = { "package.json": '{ "type": "module" }', ...files };
  const outer = folderWith(
    Object.fromEntries(Object.entries(all).map(([name, text]) => [`inner/project/${name}`, text])),
  );
  const project = join(outer, "inner/project");
  symlinkSync(join(ROOT, "test/stacks/node_modules"), join(outer, "node_modules"));
  symlinkSync(join(ROOT, "node_modules"), join(outer, "inner/node_modules"));
  mkdirSync(join(project, "node_modules/@graphql-dedupe"), { recursive: true });
  for (const name of ["graphql-dedupe", "@graphql-dedupe/core"])
    symlinkSync(ROOT, join(project, "node_modules", name));
  return project;
}
