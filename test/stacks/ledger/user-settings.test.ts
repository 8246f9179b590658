// The user's own plugins and settings, beside the ledger.
import { createRequire } from "node:module";
import { PgInstrumentation } from "@opentelemetry/instrumentation-pg";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { ParseJSONResultsPlugin } from "kysely";
import { describe, expect, test } from "vitest";
import { kyselyLedger, sqlLedger } from "../../../src/dedupe/sql.js";
import { PG } from "../../ledger/stack.js";
import { pay, payments } from "../../ledger/suite/provider.js";
import { fail, ownRig, type Rig } from "../../ledger/suite/rig.js";
import { missing } from "../../support/programs.js";
import { DRIZZLE_MYSQL, KNEX_MYSQL, KYSELY_MYSQL, stackNamed } from "./stacks.js";

const TEA = 'replay(item: "tea")';

const sellThrough = (rig: Rig, ledger) => {
  const resolve = (_args, info) =>
    ledger.once(info, (tx) => rig.insert(tx, "tea").then(() => ({ sold: [1] })));
  return rig.server({ ledger, resolve }).call(TEA);
};

describe.skipIf(missing("postgres", "mysql"))("the ledger", () => {
  const nested = (url: string): string => `${url}?nestTables=true`;

  test("protects under mysql2's nestTables, on Drizzle", async (t) => {
    const rig = await ownRig(t, DRIZZLE_MYSQL, { route: nested });

    expect(await rig.raw(rig.db, "select 1 as one")).toEqual([{ "": { one: 1 } }]);
    expect([await rig.call(TEA), await rig.call(TEA), await rig.sales()]).toEqual([
      "tea #1",
      "tea #1",
      ["tea"],
    ]);
  });

  test.for([KNEX_MYSQL, KYSELY_MYSQL])(
    "names mysql2's nestTables and runs no callback, on $name",
    async (stack, t) => {
      const rig = await ownRig(t, stack, { route: nested });

      expect([await rig.call(TEA), rig.callbacks()]).toEqual([expect.stringContaining("nestTables"), 0]);
    },
  );

  test.for([
    ["has lost a column", ({ remaining: _, ...row }) => row],
    ["has its result parsed", (row) => (row.result ? { ...row, result: {} } : row)],
    [
      "has other names",
      (row) => Object.fromEntries(Object.entries(row).map(([name, value]) => [name.toUpperCase(), value])),
    ],
  ] as const)("takes no row that %s for a free key", async ([, change], t) => {
    const rig = await ownRig(t, PG);
    await rig.call(TEA);
    const ledger = sqlLedger({
      dialect: "postgres",
      transaction: async (body) => {
        await rig.exec("begin");
        await body({ query: rig.exec }).finally(() => rig.exec("rollback"));
      },
      query: async (tx, text, values) => (await tx.query(text, values)).map(change),
    });

    expect(await sellThrough(rig, ledger)).toMatch(/^The ledger cannot read the column/);
  });

  test.for(["Kysely on PostgreSQL", "Kysely on MySQL", "Kysely on SQLite"])(
    "replays results and steps under ParseJSONResultsPlugin, on %s",
    async (name, t) => {
      const rig = await ownRig(t, stackNamed(name));
      const db = rig.db.withPlugin(new ParseJSONResultsPlugin());
      const ledger = kyselyLedger(db, { dialect: rig.stack.dialect });
      const sell = (info, item, finish) =>
        ledger.once(info, (tx) => rig.insert(tx, item).then(() => finish?.() ?? item));
      const { call, keys } = payments({
        ...rig,
        sell,
        server: (options) => rig.server({ ledger, ...options }),
      });

      expect([await sellThrough(rig, ledger), await sellThrough(rig, ledger)]).toEqual(
        Array(2).fill({ sold: [1] }),
      );
      expect(await call(pay(), { finish: () => fail() })).toBe("failed");
      expect([await call(pay()), await call(pay()), keys.length]).toEqual([
        ...Array(2).fill(["charge 1", "tea"]),
        1,
      ]);
    },
  );

  test("works under OpenTelemetry's pg instrumentation with SQL comments, and is traced", async (t) => {
    const spans = new InMemorySpanExporter();
    const instrumentation = new PgInstrumentation({ addSqlCommenterCommentToQueries: true });
    instrumentation.setTracerProvider(
      new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] }),
    );
    t.onTestFinished(() => instrumentation.disable());
    // It patches pg when that is next required.
    createRequire(import.meta.url)("pg");
    const rig = await ownRig(t, PG);

    expect([await rig.call(TEA), await rig.call(TEA), await rig.sales()]).toEqual([
      "tea #1",
      "tea #1",
      ["tea"],
    ]);
    expect(JSON.stringify(spans.getFinishedSpans().map(({ attributes }) => attributes))).toContain(
      "INSERT INTO dedupe_claims",
    );
  });
});
