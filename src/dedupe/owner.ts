import { randomBytes } from "node:crypto";

let prefix: string | undefined;
let count = 0;

/** A token that is unique across all processes. */
export function newOwner(): string {
  prefix ??= randomBytes(9).toString("base64url");
  return prefix + (count++).toString(36);
}
