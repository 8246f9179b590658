// Lets a real install of the server skip compiling SQLite, which takes minutes.
import { join } from "node:path";
import { ROOT } from "../cli/run.js";
import { tempDir } from "../support/processes.js";
import { readJson, succeed } from "./packed.js";

/**
 * better-sqlite3's install script first looks for a prebuilt binary in a folder that `env` names, and is
 * offered the one installed here. `overrides` keeps the project on that binary's version.
 */
export async function prebuiltSqlite(): Promise<{ env: object; overrides: object }> {
  const installed = join(ROOT, "node_modules/better-sqlite3");
  const { version } = readJson(installed, "package.json");
  const { platform, arch, versions } = process;
  const folder = tempDir();
  const archive = join(
    folder,
    `better-sqlite3-v${version}-node-v${versions.modules}-${platform}-${arch}.tar.gz`,
  );
  await succeed(installed, ["tar", "-czf", archive, "build/Release/better_sqlite3.node"]);
  return {
    env: { npm_config_better_sqlite3_local_prebuilds: folder },
    overrides: { "better-sqlite3": version },
  };
}
