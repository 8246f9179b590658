import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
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
