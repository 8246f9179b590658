// For --against: another commit of this repository, built, in the place of each row's peer.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export interface Baseline {
  readonly commit: string;
  /** The folder with its `package.json` and `dist`. */
  readonly root: string;
}

const ROOT = fileURLToPath(new URL("..", import.meta.url));

/** It lies inside this checkout and so runs on the same packages, which leaves only our own code to differ. */
export function buildBaseline(revision: string): Baseline {
  const git = (...args: string[]): Buffer => execFileSync("git", args, { cwd: ROOT, maxBuffer: 2 ** 28 });
  const commit = git("rev-parse", "--short", "--verify", "--end-of-options", `${revision}^{commit}`)
    .toString()
    .trim();
  const root = join(ROOT, ".tools/bench", commit);
  if (!existsSync(join(root, "dist"))) {
    mkdirSync(root, { recursive: true });
    execFileSync("tar", ["-x", "-C", root], { input: git("archive", commit, "--", ".", ":!test") });
    execFileSync(join(ROOT, "node_modules/.bin/tsc"), ["--noCheck"], { cwd: root, stdio: "inherit" });
  }
  return { commit, root };
}
