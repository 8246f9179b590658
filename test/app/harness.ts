// The server inside the test's own process, where a test can reach its parts, and the operations that tests send.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { describe, expect, onTestFinished } from "vitest";
import { listen } from "../../src/app/http/listen.js";
import { createMetrics } from "../../src/app/metrics.js";
import { openApp } from "../../src/app/open-app.js";
import { parseSettings } from "../../src/app/settings.js";
import { graphql } from "../support/client.js";
import { newDatabase, newSqlitePath } from "../support/database.js";
import { tempDir } from "../support/processes.js";
import { missing } from "../support/programs.js";

export const CREATE_USER = `mutation ($name: String! = "Ada", $age: Int! = 36, $sex: Sex! = FEMALE) {
  createUser(name: $name, age: $age, sex: $sex) { id name }
}`;

export const CREATE_ORDER = `mutation ($input: CreateOrderInput!, $key: String) {
  createOrder(input: $input, idempotencyKey: $key) { id totalCents note createdAt }
}`;

export const ITEM = { sku: "TEA", quantity: 2, unitPriceCents: 450 };
export const orderOf = (changes = {}) => ({ input: { userId: "1", items: [ITEM], ...changes } });
export const codeOf = (answer) => answer.errors?.[0].extensions.code;

/** Closed when the test ends. */
export async function startApp(env = {}, options = {}) {
  const logs = [];
  const log = pino({}, { write: (line) => logs.push(JSON.parse(line)) });
  const settings = parseSettings({ PORT: "0", DATABASE_URL: newSqlitePath(), ...env });
  const metrics = createMetrics();
  const app = await openApp(settings, log, metrics.record);
  const { url, close } = await listen(app, metrics, settings, log, options);
  const stop = () => close().then(app.close);
  onTestFinished(stop);
  return {
    app,
    url,
    logs,
    stop,
    graphql: (query, variables?, headers?) => graphql(url, query, variables, { headers }),
    get: (path, init?) => fetch(new URL(path, url), init),
  };
}

export async function readiness({ url }) {
  const response = await fetch(new URL("/readyz", url));
  return { http: response.status, ...(await response.json()) };
}

export function fileWith(content, name = "schema.graphql") {
  const path = join(tempDir(), name);
  writeFileSync(path, content);
  return path;
}

export const SDL = readFileSync("schema.graphql", "utf8");

/** The setting for a copy of the schema with one passage replaced. */
export function editedSchema(passage, replacement) {
  const edited = SDL.replace(passage, replacement);
  expect(edited).not.toBe(SDL);
  return { SCHEMA_PATH: fileWith(edited) };
}

/** Runs a suite on each dialect. It is given a function that makes the settings for an empty database. */
export function onEachDialect(suite) {
  describe("on SQLite", () => suite(async () => ({ DATABASE_URL: newSqlitePath() })));
  describe.skipIf(missing("postgres"))("on PostgreSQL", () =>
    suite(async () => ({ DATABASE_URL: await newDatabase("postgres") })),
  );
}
