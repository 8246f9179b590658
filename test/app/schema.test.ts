import { spawnSync } from "node:child_process";
import { appendFileSync, cpSync, readdirSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import Sqlite from "better-sqlite3";
import { getIntrospectionQuery, parse, visit } from "graphql";
import { expect, test } from "vitest";
import { newSqlitePath } from "../support/database.js";
import { tempDir } from "../support/processes.js";
import { CREATE_USER, editedSchema, fileWith, SDL, startApp } from "./harness.js";

const KEYS = '["name,age", "age,sex"]';
const disagreements = ({ logs }) =>
  logs.filter(({ code }) => code === "KEYS_AND_INDEXES_DISAGREE").map(({ msg }) => msg);

function copyOfProject(...paths) {
  const dir = tempDir();
  for (const path of paths) cpSync(path, join(dir, path), { recursive: true });
  symlinkSync(resolve("node_modules"), join(dir, "node_modules"));
  return dir;
}

test("every type, field, argument and value has a description", () => {
  const definitions = [];
  visit(parse(SDL), {
    enter(node) {
      if (node.kind.endsWith("Definition")) definitions.push(node);
    },
  });
  expect(definitions.length).toBeGreaterThan(50);
  expect(definitions.filter(({ description }) => !description).map(({ name }) => name.value)).toEqual([]);
});

test("the generated resolver types are fresh, and the check notices when they are not", () => {
  const cwd = copyOfProject("schema.graphql", "src/app/graphql");
  const check = () =>
    spawnSync(process.execPath, [resolve("scripts/codegen.js"), "--check"], { cwd, encoding: "utf8" });
  expect(check()).toMatchObject({ status: 0, stderr: "" });
  appendFileSync(join(cwd, "schema.graphql"), "extend type User { email: String }");
  expect(check()).toMatchObject({ status: 1, stderr: expect.stringContaining("npm run codegen") });
});

test("the migrations are up to date with the tables", () => {
  const cwd = copyOfProject("package.json", "drizzle.config.ts", "drizzle", "src");
  const { stdout } = spawnSync("npm", ["run", "db:generate"], { cwd, encoding: "utf8" });
  expect(stdout.match(/No schema changes/g), stdout).toHaveLength(2);
  expect(readdirSync(join(cwd, "drizzle"), { recursive: true })).toEqual(
    readdirSync("drizzle", { recursive: true }),
  );
});

test.each([
  [{}, true],
  [{ HIDE_DIRECTIVE: "True" }, false],
])("with %j, introspection shows the directive and its enums: %s", async (env, shown) => {
  const { graphql } = await startApp(env);
  const { directives, types } = (await graphql(getIntrospectionQuery())).data.__schema;
  const isOurs = ({ name }) => /^dedupe/i.test(name);
  expect([directives.some(isOurs), types.some(isOurs)]).toEqual([shown, shown]);
  await graphql(CREATE_USER);
  expect((await graphql(CREATE_USER)).errors[0].message).toMatch(/^Duplicate createUser/);
});

test("a schema saved on Windows is the same schema", async () => {
  const introspect = async (env) => (await (await startApp(env)).graphql(getIntrospectionQuery())).data;
  const saved = await introspect({
    SCHEMA_PATH: fileWith(`\ufeff${SDL.replaceAll("\n", "\r\n")}`, "my schema.graphql"),
  });
  expect(saved).toEqual(await introspect({}));
  expect(JSON.stringify(saved)).toContain("Deduplicated: ");
});

test.each([
  [/schema\.graphql: .*Mutation\.createUser: .*Did you mean "name"/s, '"name,age"', '"nmae,age"'],
  [/schema\.graphql: .*U\+FF0C/s, '"name,age"', '"name，age"'],
  [/schema\.graphql: Unknown directive "@dedup"/, "@dedupe(keys", "@dedup(keys"],
  [/schema\.graphql: .*"ttl".*Did you mean "ttlMs"/s, "ttlMs: 10000", "ttl: 10000"],
  [/schema\.graphql:\d+:\d+: Syntax Error/, "type Query {", "type Query {{"],
  [/schema\.graphql: Mutation\.createUser /, "  createUser(", "  addUser("],
])("a mistake in the schema stops the start: %s", async (message, passage, replacement) => {
  await expect(startApp(editedSchema(passage, replacement))).rejects.toThrow(message);
});

test("a schema file that is missing, or is not UTF-8, is named", async () => {
  await expect(startApp({ SCHEMA_PATH: "nowhere.graphql" })).rejects.toThrow(
    /^Cannot read nowhere\.graphql: ENOENT/,
  );
  await expect(startApp({ SCHEMA_PATH: fileWith(Buffer.from(`\ufeff${SDL}`, "utf16le")) })).rejects.toThrow(
    "Save it as UTF-8",
  );
});

test("the keys agree with the indexes, however they are spelled", async () => {
  expect(disagreements(await startApp())).toEqual([]);
  expect(disagreements(await startApp(editedSchema(KEYS, '["sex , age", "age, name"]')))).toEqual([]);
  expect(
    disagreements(await startApp(editedSchema(KEYS, '["name as person,age", "age, sex AS s"]'))),
  ).toEqual([]);
});

test.each([
  [KEYS, '["name,age", "age,sex", "name"]', [/key "name" has no unique index/]],
  [KEYS, '"name,age"', [/\(age, sex\) is not among createUser's keys/]],
  [" match: LOOSE,", "", [/\(name_key, age\) compares names loosely/]],
])("start-up warns when %s becomes %j", async (passage, replacement, warnings) => {
  expect(disagreements(await startApp(editedSchema(passage, replacement)))).toEqual(
    warnings.map((text) => expect.stringMatching(text)),
  );
});

test("changing the keys and the indexes together changes the user rule, with no other edit", async () => {
  const DATABASE_URL = newSqlitePath();
  await (await startApp({ DATABASE_URL })).graphql(CREATE_USER);
  new Sqlite(DATABASE_URL)
    .exec(
      "drop index users_age_sex; drop index users_name_age; create unique index one on users (name_key, sex)",
    )
    .close();
  const server = await startApp({ DATABASE_URL, ...editedSchema(KEYS, '["name,sex"]') });
  expect(disagreements(server)).toEqual([]);
  expect((await server.graphql(CREATE_USER, { name: "Grace" })).errors).toBeUndefined();
  expect((await server.graphql(CREATE_USER, { age: 1 })).errors[0].extensions.key).toEqual(["name", "sex"]);
});
