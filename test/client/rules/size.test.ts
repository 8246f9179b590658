import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { expect, test } from "vitest";

test("the client imports nothing outside its folder, and is about 5 KB minified and gzipped", async () => {
  const entry = { entryPoints: ["src/dedupe/client.ts"], format: "esm" as const };
  const { outputFiles, metafile } = await build({
    ...entry,
    bundle: true,
    minify: true,
    write: false,
    metafile: true,
  });
  expect(Object.keys(metafile.inputs).filter((file) => !/^src.dedupe.client\b/.test(file))).toEqual([]);
  expect(gzipSync(outputFiles[0].contents).length).toBeLessThan(5500);
});
