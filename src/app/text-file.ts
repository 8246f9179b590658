import { readFileSync } from "node:fs";
import { reasonOf } from "./log.js";

/** Reads UTF-8, with or without a BOM. Another encoding is an error, since it would be misread in silence. */
export function readTextFile(path: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    const reason = error instanceof TypeError ? "it is not UTF-8 text. Save it as UTF-8." : reasonOf(error);
    throw new Error(`Cannot read ${path}: ${reason}`);
  }
}
