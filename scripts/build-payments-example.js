// Builds examples/payments in the given folder, as if a user had copied and installed it. In place of a download,
// each package that it lists is a link to the one that test/stacks or the repository has.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const project = resolve(process.argv[2], "payments-example");

function installed(name) {
  const inStacks = join(ROOT, "test/stacks/node_modules", name);
  return existsSync(inStacks) ? inStacks : join(ROOT, "node_modules", name);
}

rmSync(project, { recursive: true, force: true });
cpSync(join(ROOT, "examples/payments"), project, {
  recursive: true,
  filter: (path) => !path.endsWith("node_modules"),
});

const { dependencies, devDependencies } = JSON.parse(readFileSync(join(project, "package.json"), "utf8"));
for (const name of Object.keys({ ...dependencies, ...devDependencies, devalue: "the library's own" })) {
  const link = join(project, "node_modules", name);
  mkdirSync(dirname(link), { recursive: true });
  symlinkSync(installed(name), link, "junction");
}
// A copy, since through a link the library would look for NestJS in the repository, and find none.
for (const path of ["package.json", "dist/dedupe", "dist/commonjs"])
  cpSync(join(ROOT, path), join(project, "node_modules/@graphql-dedupe/core", path), { recursive: true });

// Generating needs no schema engine. Naming one stops Prisma from downloading it.
const env = { ...process.env, PRISMA_SCHEMA_ENGINE_BINARY: process.execPath, CHECKPOINT_DISABLE: "1" };
const run = (...args) => execFileSync(process.execPath, args, { cwd: project, env, stdio: "inherit" });
run(join(installed("prisma"), "build/index.js"), "generate", "--no-hints");
run(join(installed("typescript"), "bin/tsc"));
