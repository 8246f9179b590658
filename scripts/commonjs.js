// The second half of the build: turns the library's ES modules, which tsc wrote, into CommonJS.
import { cpSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const SOURCE = "dist/dedupe";
const TARGET = "dist/commonjs";

// Each file stays a module of its own, so that the entries share their classes and state.
// Only devalue is copied in: it has no CommonJS build, and Jest cannot require an ES module.
const bundleOnlyDevalue = {
  name: "bundle-only-devalue",
  setup({ onResolve }) {
    onResolve({ filter: /./ }, ({ kind, path, importer }) => {
      const bundled = kind === "entry-point" || path === "devalue" || /node_modules.devalue/.test(importer);
      return bundled ? undefined : { external: true };
    });
  },
};

rmSync(TARGET, { recursive: true, force: true });
await build({
  entryPoints: [`${SOURCE}/**/*.js`],
  outbase: SOURCE,
  outdir: TARGET,
  format: "cjs",
  platform: "node",
  bundle: true,
  minifySyntax: true, // Names and line breaks stay, so stack traces can still be read.
  plugins: [bundleOnlyDevalue],
  supported: { "dynamic-import": false },
  logOverride: { "empty-import-meta": "error" },
});

// This package.json makes Node and TypeScript read the folder, declarations included, as CommonJS.
writeFileSync(join(TARGET, "package.json"), '{ "type": "commonjs" }\n');
cpSync(SOURCE, TARGET, { recursive: true, filter: (path) => !path.endsWith(".js") });
cpSync("node_modules/devalue/LICENSE", join(TARGET, "LICENSE-devalue"));
