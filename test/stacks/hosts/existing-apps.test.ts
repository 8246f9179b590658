// Follows docs/guides/roll-out.md and docs/guides/existing-apps.md on the apps in ./apps, each in its own process.
import { join } from "node:path";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { ledgerSql } from "../../../src/dedupe/sql.js";
import { graphql } from "../../support/client.js";
import { newDatabase } from "../../support/database.js";
import { lockWaiters, query } from "../../support/postgres.js";
import { startProcess } from "../../support/processes.js";
import { missing } from "../../support/programs.js";
import { type RedisServer, startRedis } from "../../support/redis.js";
import { until } from "../../support/until.js";
import {
  buildProject,
  type Files,
  filesIn,
  filesOfPage,
  follow,
  prismaClientFiles,
  replaceIn,
} from "./built-project.js";

const ROLL_OUT = "docs/guides/roll-out.md";
const RECIPES = "docs/guides/existing-apps.md";

/** Steps 1, 3 and 4. */
function rollOut(app: Files, options = {}) {
  const observing = follow(`${ROLL_OUT}#1-observe-everything`, app, options);
  const withRules = follow(`${ROLL_OUT}#3-give-creating-mutations-their-own-rules`, observing.files, options);
  return { observing, withFlags: follow(`${ROLL_OUT}#4-enforce-field-by-field`, withRules.files, options) };
}

const apollo = rollOut(filesIn("test/stacks/hosts/apps/apollo"));

const onPostgresStore = (files: Files) =>
  replaceIn(
    files,
    "dedupe.ts",
    ['{ redisStore } from "@graphql-dedupe/core/redis"', '{ postgresStore } from "@graphql-dedupe/core/sql"'],
    ['{ Redis } from "ioredis"', '{ pool } from "./db.js"'],
    ["redisStore(new Redis(process.env.REDIS_URL!))", "postgresStore(pool)"],
  );

/** Step 5. */
function withDrizzleLedger(before: Files): Files {
  let { files } = follow(`${ROLL_OUT}#5-add-the-ledger-where-money-is-at-stake`, before);
  files["db.ts"] += `import { postgresLedger } from "@graphql-dedupe/core/drizzle";
    export const ledger = postgresLedger(db);`;
  files = replaceIn(
    files,
    "dedupe.ts",
    ["export", 'import { ledger } from "./db.js";\nexport'],
    ["  store:", "ledger, store:"],
  );
  return replaceIn(
    files,
    "schema.ts",
    ["{ db,", "{ ledger,"],
    ["context: Context)", "context: Context, info: GraphQLResolveInfo)"],
    [
      "db.insert(orders).values(values).returning()",
      "ledger.once(info, (tx) => tx.insert(orders).values(values).returning())",
    ],
  );
}

// As "How NestJS differs" says, the module takes the place of the changes to server.ts.
const original = filesIn("test/stacks/hosts/apps/nestjs-prisma");
const IMPORTS =
  'import { DedupeModule } from "@graphql-dedupe/core/nestjs"; import { options } from "./dedupe.js";';
const nest = rollOut(
  replaceIn(
    original,
    "app.module.ts",
    ["import ", `${IMPORTS}\nimport `],
    ["  imports: [\n", "imports: [DedupeModule.forRoot(options),"],
  ),
  { skip: "server.ts" },
);
const withLedger = follow(`${RECIPES}#nestjs-prisma-and-transactional`, nest.withFlags.files);

test("the roll-out takes a few lines, and changes no service or repository", () => {
  const isImport = (line: string): boolean => line.startsWith("import ");
  const count = ({ written }) => ({ lines: written.length, imports: written.filter(isImport).length });
  expect(count(apollo.observing)).toEqual({ lines: 18, imports: 7 });
  expect(count(withLedger)).toEqual({ lines: 14, imports: 6 });
  const changed = Object.keys(withLedger.files).filter((name) => withLedger.files[name] !== original[name]);
  expect(changed.sort()).toEqual(["app.module.ts", "dedupe.ts", "orders.resolver.ts"]);
});

/** The simple members of an object, as `console.log` has printed it. */
const membersOf = (printed: string) =>
  Object.fromEntries(
    Array.from(printed.matchAll(/^ {2}(\w+): ['"]?(.*?)['"]?,?$/gm), (match) => match.slice(1)),
  );

/** Makes every commit that has written a key wait for an advisory lock. */
const HOLD_COMMITS = `
  CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END';
  CREATE CONSTRAINT TRIGGER hold AFTER INSERT OR UPDATE ON dedupe_claims INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION hold()`;

describe.skipIf(missing("redis", "postgres"))("an app that already exists", { timeout: 120_000 }, () => {
  let redis: RedisServer;
  beforeAll(async () => {
    redis = await startRedis();
  });
  afterAll(() => redis.stop());

  const buildNest = async (files: Files) =>
    buildProject({ ...files, ...(await prismaClientFiles(original["schema.prisma"])) });

  /** An empty database and an empty Redis for a built project. */
  async function deploy(project: string) {
    const url = await newDatabase("postgres");
    await query(
      url,
      ["CREATE TABLE orders (id serial PRIMARY KEY, sku text, user_id text)", ...ledgerSql("postgres")].join(
        ";",
      ),
    );
    await redis.flush();
    function run(file: string) {
      const child = startProcess(process.execPath, [join(project, "built", file)], {
        env: { DATABASE_URL: url, REDIS_URL: redis.url },
      });
      onTestFinished(async () => void (await child.end("SIGKILL")));
      return child;
    }
    /** How many keys are kept, in whichever store the app has. */
    async function kept(): Promise<number> {
      const names = await redis.call<string[]>("KEYS", "*");
      const records = names.length > 0 ? await redis.call<string[]>("MGET", ...names) : [];
      const rows = await query(url, "SELECT FROM dedupe.dedupe_store WHERE state = 'kept'").catch(() => []);
      return records.filter((record) => record?.startsWith("k|")).length + rows.length;
    }
    async function start() {
      const child = run("main.js");
      const address = await child.ready(() => /Listening on (\S+)/.exec(child.output())?.[1]);
      async function call(field: string, headers = {}) {
        const options = { headers: { authorization: "ada", ...headers } };
        const { data, errors } = await graphql(address, `mutation { it: ${field} }`, {}, options);
        return errors?.[0].extensions.code ?? data?.it;
      }
      const order = (sku = "tea", headers = {}) => call(`createOrder(sku: "${sku}")`, headers);
      const events = () => (child.output().match(/^\{$.*?^\}$/gms) ?? []).map(membersOf);
      /** An observed call does not wait for a slow store, so this waits for the first one's key and the second's event. */
      async function observeTwice(headers = {}) {
        const [keptBefore, eventsBefore] = [await kept(), events().length];
        const first = await order("tea", headers);
        await until(async () => (await kept()) > keptBefore);
        const second = await order("tea", headers);
        await until(() => events().length > eventsBefore);
        return [first, second];
      }
      return {
        child,
        call,
        order,
        observeTwice,
        setFlag: (name: string, value: string) => call(`setFlag(name: "${name}", value: "${value}")`),
        events,
      };
    }
    return { url, run, start, orders: async () => (await query(url, "SELECT FROM orders")).length };
  }

  describe.each([
    ["Apollo Server and Redis", apollo, buildProject],
    ["Apollo Server and postgresStore", apollo, (files: Files) => buildProject(onPostgresStore(files))],
    ["NestJS and Redis", nest, buildNest],
  ])("on %s", (_, { observing, withFlags }, build) => {
    test("step 1 changes no answer, and reports each duplicate", async () => {
      const { observeTwice, events } = await (await deploy(await build(observing.files))).start();
      const [guest, keyed] = [{ authorization: "" }, { "idempotency-key": "a" }];
      const answers = [];
      for (const headers of [guest, {}, keyed]) answers.push(...(await observeTwice(headers)));
      expect(answers).toEqual([1, 2, 3, 4, 5, 6]);
      expect(events()).toMatchObject([
        {
          type: "observed",
          field: "Mutation.createOrder",
          would: "reject",
          code: "DUPLICATE",
          guest: "true",
        },
        { type: "observed", field: "Mutation.createOrder", would: "reject", code: "DUPLICATE" },
        { type: "observed", field: "Mutation.createOrder", would: "replay" },
      ]);
    });

    test("after step 4 a flag enforces one field at once, and switches it off, and no update is lost", async () => {
      const { order, observeTwice, setFlag } = await (await deploy(await build(withFlags.files))).start();
      expect(await observeTwice()).toEqual([1, 2]);
      await setFlag("Mutation.setFlag", "enforce");
      await setFlag("Mutation.createOrder", "enforce");
      expect(await order()).toBe(1);
      const underKey = (key: string) => order("tea", { "idempotency-key": key });
      expect([await underKey("a"), await underKey("b"), await underKey("a")]).toEqual([3, 4, 3]);
      expect(await order("tea", { authorization: "" })).toBe("CALLER_REQUIRED");

      for (const mode of ["off", "enforce", "off"])
        expect(await setFlag("Mutation.createOrder", mode)).toBe(mode);
      expect(await order()).toBe(5);
    });
  });

  test("after step 5 a replay is authorised and outlives the store, and a deleted order can be made again", async () => {
    const project = await buildProject(withDrizzleLedger(apollo.withFlags.files));
    const { call, order, setFlag } = await (await deploy(project)).start();
    await setFlag("Mutation.createOrder", "enforce");
    expect(await order()).toBe(1);
    await redis.flush();
    expect([await order(), await order("tea", { "x-suspended": "yes" })]).toEqual([1, "FORBIDDEN"]);
    expect([await call("deleteOrder(id: 1)"), await order(), await order()]).toEqual([true, 2, 2]);
  });

  test("without the transaction option, the service writes elsewhere, and NOTHING_WRITTEN says so", async () => {
    const options = withLedger.files["dedupe.ts"].replace(/^ {2}transaction: .*\n/m, "");
    const { order, child } = await (
      await deploy(await buildNest({ ...withLedger.files, "dedupe.ts": options }))
    ).start();
    for (const sku of ["a", "b", "c"]) await order(sku);
    await until(() => child.output().includes("Warning"));
    expect(child.output().match(/(?<=\[)[A-Z_]{4,}(?=\])/g)).toEqual(["NOTHING_WRITTEN"]);
  });

  describe.each([
    ["NestJS, Prisma and @nestjs-cls/transactional", () => buildNest(withLedger.files)],
    [
      "typeorm-transactional",
      () =>
        buildProject({
          ...filesIn("test/stacks/hosts/apps/typeorm"),
          ...filesOfPage(`${RECIPES}#typeorm-transactional`),
        }),
    ],
  ])("with the ledger, on %s", (_, build) => {
    let project: string;
    beforeAll(async () => {
      project = await build();
    });

    /** The TypeORM app has no flags, and always enforces. */
    async function enforcing(deployment) {
      const app = await deployment.start();
      await app.setFlag("Mutation.createOrder", "enforce");
      return app;
    }

    test("a kill, just before or after the commit, and a retry leave one order", async () => {
      const deployment = await deploy(project);
      const holder = new pg.Client(deployment.url);
      await holder.connect();
      onTestFinished(() => holder.end());
      const first = await enforcing(deployment);
      expect(await first.order("committed")).toBe(1);

      await holder.query(`${HOLD_COMMITS}; SELECT pg_advisory_lock(1)`);
      const lost = first.order("cut short").catch(() => "no answer");
      await lockWaiters(deployment.url, 1);
      await first.child.end("SIGKILL");
      expect(await lost).toBe("no answer");
      await holder.query(
        "SELECT pg_terminate_backend(pid, 20000) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'",
      );
      await holder.query("SELECT pg_advisory_unlock(1)");
      await redis.flush();

      const second = await enforcing(deployment);
      expect([await second.order("committed"), await second.order("cut short")]).toEqual([1, 3]);
      expect(await deployment.orders()).toBe(2);
    });

    test("25 distinct orders at once pass on a pool of 10, with no warning", async () => {
      const deployment = await deploy(project);
      const { order, child } = await enforcing(deployment);
      const ids = await Promise.all(Array.from({ length: 25 }, (_, index) => order(`sku ${index}`)));
      expect(ids.sort((a, b) => a - b)).toEqual(Array.from({ length: 25 }, (_, index) => index + 1));
      expect(child.output()).not.toMatch(/warning/i);
    });

    test("a service's unit test needs nothing of ours", async () => {
      const unit = (await deploy(project)).run("unit.js");
      expect([await unit.exited, unit.output()]).toEqual([0, "<tea>\n"]);
    });
  });
});
