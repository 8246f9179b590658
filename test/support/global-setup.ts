// Runs once before the tests: gets the programs they need, and says which suites will be skipped.
import { howToInstall, inDebian, install, missing, onPath, PROGRAMS, type Program } from "./programs.js";
import { serveDatabases } from "./shared-databases.js";

export default function setUp(): Promise<() => Promise<void>> {
  for (const program of PROGRAMS) install(program);

  for (const program of PROGRAMS.filter((candidate) => missing(candidate))) {
    if (process.env.CI === "true" && requiredInCi(program)) throw new Error(howToInstall(program));
    console.warn(`\n*** SKIPPING the tests that need ${program} ***\n${howToInstall(program)}\n`);
  }
  return serveDatabases();
}

function requiredInCi(program: Program): boolean {
  return onPath("micromamba") || inDebian(program);
}
