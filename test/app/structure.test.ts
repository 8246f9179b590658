import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const APP = "src/app";

/** A folder of the app, or a file at its top level. */
const partOf = (path) => path.split("/")[0].replace(/\.[jt]s$/, "");

test("the app's folders depend one way", () => {
  const imports = new Map<string, Set<string>>();
  for (const file of readdirSync(APP, { recursive: true, encoding: "utf8" })) {
    if (!file.endsWith(".ts")) continue;
    const targets = imports.get(partOf(file)) ?? new Set();
    for (const [, path] of readFileSync(join(APP, file), "utf8").matchAll(
      /(?:from |import\()["'](\.[^"']+)/g,
    ))
      targets.add(partOf(join(dirname(file), path)));
    targets.delete(partOf(file));
    imports.set(partOf(file), targets);
  }
  expect(imports.get("users")).toContain("graphql");

  // Removing the parts that import none of the remaining ones leaves only cycles and their importers.
  for (let round = imports.size; round > 0; round--) {
    for (const [part, targets] of imports)
      if (![...targets].some((target) => imports.has(target))) imports.delete(part);
  }
  expect([...imports.keys()]).toEqual([]);
});
