// The ACL rules that the manual gives, so that the tests run what a reader would copy.
import { readFileSync } from "node:fs";

/** The example user's rules, plus those in the table row for `purpose`. Its password is "password". */
export function documentedAcl(purpose?: string): string[] {
  const lines = readFileSync(new URL("../../docs/guides/deployment.md", import.meta.url), "utf8").split("\n");
  const after = (start: string) => lines.find((line) => line.startsWith(start))?.slice(start.length) ?? "";
  const added = purpose ? after(`| ${purpose} | \`+`).split("`")[0] : "";
  return `${after("ACL SETUSER dedupe ")}${added && ` +${added.replaceAll("\\", "")}`}`.split(" ");
}
