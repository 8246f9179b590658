import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { buildSync } from "esbuild";
import { expect, test } from "vitest";

/** Each source file, and the source files that it imports, if only for their types. */
function importsUnder(folder) {
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".ts"))
    .map((file) => join(folder, file));
  const importsOf = (file) =>
    Array.from(readFileSync(file, "utf8").matchAll(/(?:from |import[ (])"(\.[^"]+)\.js"/g), ([, path]) =>
      join(dirname(file), `${path}.ts`),
    );
  return new Map(files.map((file) => [file, importsOf(file)]));
}

function cyclesIn(imports) {
  const cycles: string[] = [];
  const done = new Set();
  function visit(file, trail) {
    if (trail.includes(file)) cycles.push([...trail.slice(trail.indexOf(file)), file].join(" > "));
    else if (!done.has(file)) {
      for (const imported of imports.get(file) ?? []) visit(imported, [...trail, file]);
      done.add(file);
    }
  }
  for (const file of imports.keys()) visit(file, []);
  return cycles;
}

test("src has no import cycle", () => {
  const imports = importsUnder("src");
  expect(imports.get("src/dedupe/index.ts")).toContain("src/dedupe/create-dedupe.ts");
  expect(cyclesIn(imports)).toEqual([]);
});

test("the root entry loads nothing of the ledger", () => {
  const entry = { entryPoints: ["src/dedupe/index.ts"], packages: "external", platform: "node" } as const;
  const loaded = Object.keys(
    buildSync({ ...entry, bundle: true, write: false, metafile: true }).metafile.inputs,
  );
  expect(loaded).toContain("src/dedupe/engine/engine.ts");
  expect(loaded.filter((file) => file.includes("/ledger/"))).toEqual([]);
});
