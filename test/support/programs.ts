// Finds the outside programs that tests run, and installs the missing ones where it can.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";

/** Particular versions, for the store suite. Plain "redis" is whichever one is at hand. */
export const REDIS_BUILDS = ["redis-6.2", "redis-8", "valkey"] as const;
export type RedisBuild = "redis" | (typeof REDIS_BUILDS)[number];
export const NODE_BUILDS = ["node-22", "node-24", "node-26"] as const;
export type NodeBuild = (typeof NODE_BUILDS)[number];
export type Program = RedisBuild | "postgres" | "pgbouncer" | "mysql" | "chromium" | NodeBuild;

interface Source {
  executables: string[];
  /** Without a Debian package the program is a particular build, and PATH is not searched. */
  apt?: string;
  conda?: { spec: string; folder: string };
}

const redis8 = { spec: "redis-server=8", folder: "redis-8" };
const SOURCES: Record<Program, Source> = {
  redis: { executables: ["redis-server"], apt: "redis-server", conda: redis8 },
  "redis-6.2": { executables: ["redis-server"], conda: { spec: "redis-server=6.2", folder: "redis-6.2" } },
  "redis-8": { executables: ["redis-server"], conda: redis8 },
  valkey: { executables: ["valkey-server"], conda: { spec: "valkey-server", folder: "valkey" } },
  postgres: {
    executables: ["postgres"],
    apt: "postgresql",
    conda: { spec: "postgresql", folder: "postgres" },
  },
  pgbouncer: { executables: ["pgbouncer"], apt: "pgbouncer" },
  mysql: { executables: ["mysqld"], conda: { spec: "mysql-server", folder: "mysql" } },
  chromium: { executables: ["chromium", "chromium-browser", "google-chrome"], apt: "chromium" },
  "node-22": { executables: ["node"], conda: { spec: "nodejs=22", folder: "node-22" } },
  "node-24": { executables: ["node"], conda: { spec: "nodejs=24", folder: "node-24" } },
  "node-26": { executables: ["node"], conda: { spec: "nodejs=26", folder: "node-26" } },
};
export const PROGRAMS = Object.keys(SOURCES) as Program[];

const TOOLS = fileURLToPath(new URL("../../.tools", import.meta.url));
const DEBIAN_POSTGRES = "/usr/lib/postgresql";
const NOBODY = 65534;

const isRoot = (): boolean => process.getuid?.() === 0;
const pathFolders = (): string[] => process.env.PATH?.split(delimiter) ?? [];

export const onPath = (name: string): boolean => pathFolders().some((dir) => existsSync(join(dir, name)));

/** PostgreSQL refuses to run as root. */
export const postgresUser = (): { uid: number; gid: number } | undefined =>
  isRoot() ? { uid: NOBODY, gid: NOBODY } : undefined;

/** For `describe.skipIf(missing("redis"))`. The global set-up has already said how to install it. */
export const missing = (...programs: Program[]): boolean => programs.some((program) => !find(program));

/** Whether Debian has the program, so that it can be installed on a machine without micromamba. */
export const inDebian = (program: Program): boolean => SOURCES[program].apt !== undefined;

export function programPath(program: Program): string {
  const path = find(program);
  if (!path) throw new Error(howToInstall(program));
  return path;
}

export function howToInstall(program: Program): string {
  const commands = installCommands(program).map((command) => command.join(" "));
  return `${program} is missing. Install it with: ${commands.join("  or: ")}`;
}

/** Tries micromamba, then apt if this is root, until the program is there. */
export function install(program: Program): void {
  for (const [installer, ...args] of installCommands(program)) {
    if (find(program)) return;
    if (!onPath(installer) || (installer === "apt-get" && !isRoot())) continue;
    console.log(`Installing ${program} with ${installer}`);
    const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
    if (installer === "apt-get") spawnSync(installer, ["update"], { env, stdio: "ignore" });
    spawnSync(installer, args, { env, stdio: ["ignore", "ignore", "inherit"] });
  }
}

function installCommands(program: Program): [string, ...string[]][] {
  const { apt, conda } = SOURCES[program];
  const commands: [string, ...string[]][] = [];
  if (conda) {
    const channel = ["--override-channels", "-c", "conda-forge"];
    commands.push(["micromamba", "create", "-qy", "-p", join(TOOLS, conda.folder), ...channel, conda.spec]);
  }
  if (apt) commands.push(["apt-get", "install", "-y", "--no-install-recommends", apt]);
  return commands;
}

function find(program: Program): string | undefined {
  // Set by `npm run test:quick`, so that every suite that needs a program is skipped.
  if (process.env.TEST_WITHOUT_PROGRAMS) return undefined;
  const { executables, apt, conda } = SOURCES[program];
  const folders = [
    ...(apt ? pathFolders() : []),
    ...(program === "postgres" ? debianPostgresFolders() : []),
    // Debian installs it where only root's PATH looks.
    ...(program === "pgbouncer" ? ["/usr/sbin"] : []),
    ...(conda ? [join(TOOLS, conda.folder, "bin")] : []),
  ];
  return folders
    .flatMap((folder) => executables.map((name) => join(folder, name)))
    .find((path) => existsSync(path) && (program !== "postgres" || postgresUserCanRun(path)));
}

function debianPostgresFolders(): string[] {
  if (!existsSync(DEBIAN_POSTGRES)) return [];
  return readdirSync(DEBIAN_POSTGRES).map((version) => join(DEBIAN_POSTGRES, version, "bin"));
}

/** A copy under root's home folder is out of that user's reach, and so counts as missing. */
function postgresUserCanRun(path: string): boolean {
  return spawnSync(path, ["--version"], { ...postgresUser(), cwd: "/" }).status === 0;
}
