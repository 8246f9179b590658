import { existsSync } from "node:fs";
import { parse } from "dotenv";
import { readTextFile } from "./text-file.js";

/** The environment's variables, over those of `.env` in the working directory. Names in that file may have any letter case. */
export function readEnvironment(): NodeJS.ProcessEnv {
  const saved = Object.entries(existsSync(".env") ? parse(readTextFile(".env")) : {});
  return { ...Object.fromEntries(saved.map(([name, value]) => [name.toUpperCase(), value])), ...process.env };
}
