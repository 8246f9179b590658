// A project that holds a copy of the build, as after an install. Through a link, Node would look for
// NestJS beside the repository's own node_modules, where it is not installed.
import { cpSync, existsSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../cli/run.js";
import { projectWith } from "../../hosts/project.js";

export function projectWithInstalledCore(files: Record<string, string>): string {
  const project = projectWith(files);
  const core = join(project, "node_modules/@graphql-dedupe/core");
  rmSync(core);
  for (const path of ["package.json", "dist/dedupe", "dist/commonjs"])
    cpSync(join(ROOT, path), join(core, path), { recursive: true });
  // test/stacks has its own copies of these, and its plugins work only with those.
  for (const name of ["@pothos", "fastify"]) {
    const inStacks = join(ROOT, "test/stacks/node_modules", name);
    if (existsSync(inStacks)) symlinkSync(inStacks, join(project, "node_modules", name));
  }
  return project;
}
