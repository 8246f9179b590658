#!/usr/bin/env node
// The `graphql-dedupe` command. Each subcommand loads its own code, so `check` and `race` need no database driver.
import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { packaged } from "../packaged.js";
import { addEndpoint, addHeader, callCount, jsonObject } from "./arguments.js";
import type { KeysOptions } from "./keys.js";
import { type OutputOptions, print } from "./output.js";
import type { RaceOptions } from "./race.js";

const { version } = createRequire(import.meta.url)(packaged("package.json")) as { version: string };
const JSON_OPTION = ["--json", "print the result as JSON"] as const;

// Every command reports the library's warnings in its own output, so Node need not print them again.
for (const listener of process.listeners("warning")) {
  process.off("warning", listener).on("warning", (warning) => {
    if (warning.name !== "DedupeWarning") listener(warning);
  });
}

const program = new Command("graphql-dedupe")
  .description("One GraphQL directive that stops duplicate writes.")
  .version(version)
  .exitOverride()
  .addHelpText("afterAll", "\nExit codes: 0 done, 1 failed or found a fault, 2 wrong command line.");

program
  .command("serve")
  .description("run the GraphQL server, with settings from the environment and .env")
  .addHelpText(
    "after",
    "\nThe main settings are PORT, DATABASE_URL, REDIS_URL and DEDUPE_MODE (enforce, observe or off).\ndocs/server.md lists them all.",
  )
  .action(async () => (await import("../serve.js")).serve());

program
  .command("check")
  .description("check a schema's @dedupe directives and print their rules")
  .argument("[schema...]", "SDL files, or folders that hold them (default: SCHEMA_PATH, else schema.graphql)")
  .option(...JSON_OPTION)
  .action(async (paths: string[], options: OutputOptions) => {
    const { check } = await import("./check.js");
    print(await check(paths), options);
  });

program
  .command("race")
  .description("fire copies of a mutation at once, and count the outcomes")
  .argument(
    "[endpoint...]",
    "GraphQL URLs, called in turn (default: the server at HOST and PORT)",
    addEndpoint,
  )
  .option("-q, --query <text>", "the mutation (default: the server's createUser, then createOrder)")
  .option("--variables <json>", "the mutation's variables", jsonObject)
  .option("-H, --header <header>", '"Name: value", for every call; repeatable', addHeader)
  .option("-n, --count <number>", "how many copies", callCount, 100)
  .option(...JSON_OPTION)
  .action(async (endpoints: string[], options: RaceOptions & OutputOptions, command: Command) => {
    if (options.variables && options.query === undefined) command.error("error: --variables needs --query");
    const { race } = await import("./race.js");
    print(await race(endpoints, options), options);
  });

for (const [name, description] of [
  ["inspect", "show the keys that a call would take, and their state"],
  ["forget", "free a call's kept keys, so that it can be made again"],
] as const) {
  program
    .command(name)
    .description(description)
    .argument("<field>", "such as createUser or Mutation.createUser")
    .argument(
      "[arguments]",
      `the call's arguments, such as '{"name":"Ada","age":36,"sex":"FEMALE"}'`,
      jsonObject,
    )
    .option("--caller <id>", "the value that the call had in CALLER_HEADER")
    .option("--idempotency-key <key>", "the call's idempotency key")
    .option(...JSON_OPTION)
    .action(
      async (
        field: string,
        args: Record<string, unknown> | undefined,
        options: KeysOptions & OutputOptions,
      ) => {
        const { keys } = await import("./keys.js");
        print(await keys(name, field, args ?? {}, options), options);
      },
    );
}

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
