import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith, ROOT } from "../../cli/run.js";
import { generatedClient } from "./prisma-generate.js";

test("tx has each library's own type", () => {
  const project = folderWith({
    "tsconfig.json": JSON.stringify({
      extends: join(ROOT, "tsconfig.json"),
      compilerOptions: {
        noEmit: true,
        declaration: false,
        rootDir: "/",
        allowImportingTsExtensions: true,
        typeRoots: [join(ROOT, "node_modules/@types")],
        paths: { "#prisma": [generatedClient("postgres")] },
      },
      include: [join(ROOT, "test/stacks/ledger/transaction-types.ts")],
    }),
  });
  const { stdout, status } = spawnSync(join(ROOT, "node_modules/.bin/tsc"), ["-p", project], {
    encoding: "utf8",
  });

  expect({ stdout, status }).toEqual({ stdout: "", status: 0 });
}, 180_000);
