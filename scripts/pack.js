// Writes the tarballs of both packages into the repository's top folder.
import { execSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const CORE_FILES = [
  "dist/dedupe",
  "dist/commonjs",
  "directive.graphql",
  "README.md",
  "CHANGELOG.md",
  "docs",
  "examples",
  "LICENSE",
];
const LEFT_BY_AN_EXAMPLE = /^examples.*[\\/](node_modules|dist|generated|\.env)$/;
const SHARED_FIELDS = "version keywords license type engines main types typesVersions exports".split(" ");

const pick = (object, names) => Object.fromEntries(names.map((name) => [name, object[name]]));

/** The library alone. The server's package.json is the source of everything that the two have in common. */
function coreManifest(server) {
  return {
    name: "@graphql-dedupe/core",
    description: `${server.description} The library alone.`,
    ...pick(server, SHARED_FIELDS),
    files: CORE_FILES,
    dependencies: pick(server.dependencies, ["cluster-key-slot", "devalue"]),
    peerDependencies: {
      ...server.peerDependencies,
      // The server's range is narrower, since it is Apollo Server's.
      graphql: "^16.6.0 || ^17.0.0",
      // Any version, or npm would refuse a project that has an old Drizzle and wants only the directive.
      "drizzle-orm": "*",
    },
    peerDependenciesMeta: { ...server.peerDependenciesMeta, "drizzle-orm": { optional: true } },
  };
}

/** The declaration files that the entries' types refer to. No user can import the others, which are most of them. */
function publicDeclarations({ exports }) {
  const entries = Object.values(exports)
    .flatMap((entry) => (entry.default ? Object.values(entry) : []))
    .map((path) => path.replace(/\.js$/, ".d.ts"));
  const command = `npx tsc --ignoreConfig --listFilesOnly --module nodenext ${entries.join(" ")}`;
  const paths = execSync(command, { encoding: "utf8" }).trim().split(/\r?\n/);
  return new Set(paths.map((path) => resolve(path)));
}

// Through the scripts `prepack` and `prepare`, this also builds dist/ afresh.
execSync("npm pack --loglevel=warn --foreground-scripts", { stdio: "inherit" });

const core = mkdtempSync(join(tmpdir(), "graphql-dedupe-core-"));
try {
  const manifest = coreManifest(JSON.parse(readFileSync("package.json", "utf8")));
  const declarations = publicDeclarations(manifest);
  const filter = (path) =>
    path.endsWith(".d.ts") ? declarations.has(resolve(path)) : !LEFT_BY_AN_EXAMPLE.test(path);
  for (const path of CORE_FILES) cpSync(path, join(core, path), { recursive: true, filter });
  writeFileSync(join(core, "package.json"), `${JSON.stringify(manifest, null, 2)}\n`);
  execSync(`npm pack --loglevel=warn "${core}"`, { stdio: "inherit" });
} finally {
  rmSync(core, { recursive: true });
}
