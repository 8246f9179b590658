import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parseSettings } from "../../src/app/settings.js";

const THREE = "redis://a,redis://b,redis://c";

test("the defaults need nothing but Node", () => {
  expect(parseSettings({ PORT: "", REDIS_URL: "  " })).toMatchObject({
    HOST: "127.0.0.1",
    PORT: 4000,
    DATABASE_URL: { dialect: "sqlite", location: "data/app.db" },
    REDIS_URL: [],
    REDIS_MODE: "single",
    REDIS_PREFIX: "dedupe",
    REDIS_MIN_REPLICAS: 0,
    DEDUPE_MODE: "enforce",
    LEASE_MS: 5000,
    LOG_LEVEL: "info",
  });
});

test("spaces and letter case do not matter", () => {
  const typed = {
    PORT: " 80 ",
    REDIS_MODE: "Quorum ",
    REDIS_URL: "REDIS://A , redis://b,  redis://c,",
    SANDBOX: "FALSE",
    LOG_LEVEL: "Warn",
    DEDUPE_MODE: " Observe ",
  };
  const clean = {
    PORT: "80",
    REDIS_MODE: "quorum",
    REDIS_URL: THREE,
    SANDBOX: "false",
    LOG_LEVEL: "warn",
    DEDUPE_MODE: "observe",
  };
  expect(parseSettings(typed)).toEqual(parseSettings(clean));
});

test.each([
  [
    "rediss://app:p%40ss,word@cache.example.com:6380/3",
    {
      host: "cache.example.com",
      port: 6380,
      db: 3,
      username: "app",
      password: "p@ss,word",
      tls: { servername: "cache.example.com" },
    },
  ],
  ["redis://:secret@[::1]/", { host: "::1", port: 6379, db: 0, password: "secret" }],
])("REDIS_URL %s is read in full", (url, address) => {
  expect(parseSettings({ REDIS_URL: url }).REDIS_URL).toEqual([address]);
});

test.each([
  ["C:\\My Data\\app.db", "sqlite"],
  ["postgresql://app:secret@db/shop?sslmode=require", "postgres"],
  ["postgres://app@/shop?host=/run/postgresql", "postgres"],
])("DATABASE_URL %s means %s", (location, dialect) => {
  expect(parseSettings({ DATABASE_URL: location }).DATABASE_URL).toEqual({ dialect, location });
});

test.each([
  ["PORT", { PORT: "http" }],
  ["PORT", { PORT: "65536" }],
  ["LEASE_MS", { LEASE_MS: "5s" }],
  ["LEASE_MS", { LEASE_MS: "5.000" }],
  ["DATABASE_URL", { DATABASE_URL: "mysql://app:hunter2@db/shop" }],
  ["DATABASE_URL", { DATABASE_URL: "postgres://app:hunter2#1@db/shop" }],
  ["REDIS_URL", { REDIS_URL: "localhost:6379" }],
  ["REDIS_URL", { REDIS_URL: "," }],
  ["REDIS_URL", { REDIS_URL: "redis://:hunter2%@a" }],
  ["REDIS_URL", { REDIS_URL: "redis://:hunter2@a/zero" }],
  ["REDIS_URL", { REDIS_URL: "redis://a?password=hunter2" }],
  ["REDIS_URL", { REDIS_URL: "redis://a,b,c", REDIS_MODE: "cluster" }],
  ["REDIS_URL", { REDIS_URL: "redis://:hunter2@a redis://:hunter2@b", REDIS_MODE: "cluster" }],
  ["REDIS_URL", { REDIS_MODE: "cluster" }],
  ["REDIS_URL", { REDIS_URL: "redis://a/1", REDIS_MODE: "cluster" }],
  ["REDIS_URL", { REDIS_URL: "redis://:hunter2@a,redis://b", REDIS_MODE: "cluster" }],
  ["REDIS_URL", { REDIS_URL: "redis://a,redis://b", REDIS_MODE: "quorum" }],
  ["REDIS_URL", { REDIS_URL: `${THREE},redis://a/1`, REDIS_MODE: "quorum" }],
  ["REDIS_MODE", { REDIS_URL: THREE }],
  ["REDIS_MODE", { REDIS_URL: THREE, REDIS_MODE: "redlock" }],
  ["REDIS_MODE", { REDIS_URL: "redis://a", REDIS_SENTINEL_NAME: "main" }],
  ["REDIS_SENTINEL_NAME", { REDIS_URL: THREE, REDIS_MODE: "sentinel" }],
  ["REDIS_MIN_REPLICAS", { REDIS_URL: THREE, REDIS_MODE: "cluster", REDIS_MIN_REPLICAS: "1" }],
  ["REDIS_URL", { REDIS_URL: THREE, REDIS_MODE: "sharded" }],
  ["REDIS_MIN_REPLICAS", { REDIS_URL: "redis://a", REDIS_MODE: "sharded", REDIS_MIN_REPLICAS: "1" }],
  ["REDIS_PREFIX", { REDIS_PREFIX: "{shop}" }],
  ["CORS_ORIGINS", { CORS_ORIGINS: "shop.example.com" }],
  ["CORS_ORIGINS", { CORS_ORIGINS: "https://*.example.com" }],
  ["CALLER_HEADER", { CALLER_HEADER: "X-User-Id:" }],
  ["HIDE_DIRECTIVE", { HIDE_DIRECTIVE: "maybe" }],
  ["SANDBOX", { SANDBOX: "maybe" }],
  ["LOG_LEVEL", { LOG_LEVEL: "loud" }],
])("a bad %s is named, and not quoted: %j", (name, env) => {
  expect(() => parseSettings(env)).toThrow(new RegExp(`^Bad setting: ${name} must (?!.*hunter2)`));
});

test("all bad settings are named at once", () => {
  expect(() => parseSettings({ PORT: "x", LOG_LEVEL: "y" })).toThrow(/^Bad settings: PORT .*; LOG_LEVEL /);
});

test.each([".env.example", "docs/server.md"])("%s lists every setting", (path) => {
  const text = readFileSync(path, "utf8");
  const names = Object.keys(parseSettings({})).filter((name) => name !== "NODE_ENV");
  expect(names).toHaveLength(17);
  expect(names.filter((name) => !text.includes(name))).toEqual([]);
});
