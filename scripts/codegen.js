// Generates the resolvers' types from schema.graphql. With --check it writes nothing, and fails if they are stale.
import { readFileSync, writeFileSync } from "node:fs";
import { codegen } from "@graphql-codegen/core";
import * as typescript from "@graphql-codegen/typescript";
import * as resolvers from "@graphql-codegen/typescript-resolvers";
import { buildSchema, parse, printSchema, visit } from "graphql";

const TARGET = "src/app/graphql/resolvers.generated.ts";

// Directives and descriptions are left out, so that editing them never makes the types stale.
const schema = buildSchema(readFileSync("schema.graphql", "utf8"), { assumeValidSDL: true });
const types = await codegen({
  filename: TARGET,
  schema: visit(parse(printSchema(schema)), {
    StringValue: (_node, key) => (key === "description" ? null : undefined),
  }),
  documents: [],
  pluginMap: { typescript, resolvers },
  plugins: [{ typescript: {} }, { resolvers: {} }],
  config: {
    useTypeImports: true,
    useIndexSignature: true,
    enumsAsTypes: true,
    inputMaybeValue: "T | null | undefined",
    scalars: { ID: { input: "string", output: "string | number" } },
    contextType: "../context.js#Context",
    mappers: {
      User: "../db/repository.js#UserRow",
      Order: "../db/repository.js#AnyOrder",
      UserConnection: "./pagination.js#Connection<UserRow>",
      OrderConnection: "./pagination.js#Connection<AnyOrder>",
    },
  },
});
const generated = `// Generated from schema.graphql by \`npm run codegen\`. Do not edit.\n${types}`;

if (!process.argv.includes("--check")) {
  writeFileSync(TARGET, generated);
} else if (readFileSync(TARGET, "utf8").replaceAll("\r\n", "\n") !== generated) {
  console.error(`${TARGET} is stale. Run: npm run codegen`);
  process.exitCode = 1;
}
