// Runs before `npm start` and `npm test`, so that each works in a fresh clone with nothing but Node.
// With --stacks it also installs test/stacks, which only the tests and the benchmark need.
// With --vendure it also installs test/vendure.
// With --no-build it only installs.
import { execSync } from "node:child_process";
import { lstatSync, statSync } from "node:fs";

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** Runs `npm ci` in the folder if its lockfile is newer than what is installed. */
function installIfStale(folder) {
  // A linked node_modules belongs to another checkout, and `npm ci` would empty it.
  if (lstatSync(`${folder}/node_modules`, { throwIfNoEntry: false })?.isSymbolicLink()) return;
  if (changedAt(`${folder}/node_modules/.package-lock.json`) < changedAt(`${folder}/package-lock.json`)) {
    execSync("npm ci --include=dev --no-audit --no-fund", { cwd: folder, stdio: "inherit" });
  }
}

try {
  installIfStale(".");
  if (process.argv.includes("--stacks")) installIfStale("test/stacks");
  if (process.argv.includes("--vendure")) installIfStale("test/vendure");
  if (!process.argv.includes("--no-build")) execSync("npm run --silent build", { stdio: "inherit" });
} catch (error) {
  // The failed command has already said why.
  process.exitCode = error.status ?? 1;
}
