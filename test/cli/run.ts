// Runs the built command to its end, in an empty folder and with only the given settings.
import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { tempDir } from "../support/processes.js";

export interface Run {
  code: number | null;
  stdout: string;
  stderr: string;
}

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

export function run(args: string[], env: Record<string, string> = {}, cwd = tempDir()): Promise<Run> {
  return new Promise((resolve) => {
    const main = join(ROOT, "dist/app/cli/main.js");
    const child = execFile(
      process.execPath,
      [main, ...args],
      { cwd, env, timeout: 50_000 },
      (_, stdout, stderr) => resolve({ code: child.exitCode, stdout, stderr }),
    );
  });
}

export function folderWith(files: Record<string, string | Buffer>): string {
  const folder = tempDir();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}
