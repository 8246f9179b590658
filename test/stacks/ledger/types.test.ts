import { execFile } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith, ROOT } from "../../cli/run.js";
import { projectWithInstalledCore } from "../hosts/installed-core.js";
import { generatedClient } from "./prisma-generate.js";

function compile(project: string, tsc = "node_modules/.bin/tsc"): Promise<object> {
  return new Promise((resolve) =>
    execFile(join(ROOT, tsc), ["-p", project], (error, stdout) =>
      resolve({ stdout, failed: error !== null }),
    ),
  );
}

test("tx has each library's own type", async () => {
  const project = folderWith({
    "tsconfig.json": JSON.stringify({
      extends: join(ROOT, "tsconfig.json"),
      compilerOptions: {
        noEmit: true,
        declaration: false,
        rootDir: "/",
        allowImportingTsExtensions: true,
        typeRoots: [join(ROOT, "node_modules/@types")],
        paths: { "#prisma": [await generatedClient("postgres")] },
      },
      include: [join(ROOT, "test/stacks/ledger/transaction-types.ts")],
    }),
  });

  expect(await compile(project)).toEqual({ stdout: "", failed: false });
}, 180_000);

// One entry at a time, since TypeScript would name a type through the other.
test.each(["sql", "drizzle"])(
  "a package that emits declarations can export a ledger of /%s",
  async (entry) => {
    const project = projectWithInstalledCore({
      "tsconfig.json": JSON.stringify({
        compilerOptions: {
          module: "nodenext",
          strict: true,
          declaration: true,
          skipLibCheck: true,
          types: [],
        },
        files: [`${entry}.mts`],
      }),
      "sql.mts": `import { sqlLedger } from "@graphql-dedupe/core/sql";
      export const ledger = sqlLedger<string>({ dialect: "mysql", transaction: (body) => body(""), query() {} });
      export const once = ledger.once;`,
      "drizzle.mts": `import { mysqlLedger, postgresLedger, sqliteLedger } from "@graphql-dedupe/core/drizzle";
      declare const db: { transaction(body: (tx: string) => unknown): unknown };
      export const [mysql, postgres, sqlite] = [mysqlLedger(db), postgresLedger(db), sqliteLedger(db)];
      export const once = sqlite.once;`,
    });

    expect(await compile(project, "test/stacks/node_modules/typescript-5/bin/tsc")).toEqual({
      stdout: "",
      failed: false,
    });
  },
  180_000,
);
