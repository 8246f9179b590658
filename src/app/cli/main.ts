#!/usr/bin/env node
// The `graphql-dedupe` command. Each subcommand loads its own code, so `check` and `race` need no database driver.
import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";

const { version } = createRequire(import.meta.url)("../../../package.json") as { version: string };

const program = new Command("graphql-dedupe")
  .description("One GraphQL directive that stops duplicate writes.")
  .version(version)
  .exitOverride()
  .addHelpText("afterAll", "\nExit codes: 0 done, 1 failed, 2 the command line is wrong.");

program
  .command("serve")
  .description("run the GraphQL server, with settings from the environment and .env")
  .action(async () => {
    const { serve } = await import("../serve.js");
    await serve();
  });

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    // Commander has printed the help, the version or what was wrong.
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    console.error(error instanceof Error ? error.message : error);
    process.exitCode = 1;
  }
}
