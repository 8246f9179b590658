// Runs before `npm start` and `npm test`, so that each works in a fresh clone with nothing but Node.
import { execSync } from "node:child_process";
import { statSync } from "node:fs";

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const run = (command) => execSync(command, { stdio: "inherit" });

try {
  if (changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json")) {
    run("npm ci --include=dev --no-audit --no-fund");
  }
  run("npm run --silent build");
} catch (error) {
  // The failed command has already said why.
  process.exitCode = error.status ?? 1;
}
