// An SQL error that the callback swallows must never turn into a success that wrote nothing, or half.
import { GraphQLError } from "graphql";
import { describe, expect, test } from "vitest";
import { until } from "../../support/until.js";
import { observe } from "../observer.js";
import type { Rig } from "./rig.js";

const FIELDS = ['replay(item: "tea")', 'mutex(item: "tea")'];

export const sqlErrors = (rig: Rig) =>
  describe("a callback", () => {
    const { dialect } = rig.stack;

    /** Runs the statement, ignores its failure, and tries to write on. */
    function swallowing(statement: string) {
      if (!rig.stack.synchronous) {
        return async (tx) => {
          await rig.raw(tx, statement).catch(() => {});
          await (async () => rig.insert(tx, "after"))().catch(() => {});
          return "swallowed";
        };
      }
      return (tx) => {
        for (const work of [() => rig.raw(tx, statement), () => rig.insert(tx, "after")]) {
          try {
            work();
          } catch {}
        }
        return "swallowed";
      };
    }

    async function expectNothingCommitted(field: string, answer: unknown) {
      expect(answer).toMatch(/rolled back/);
      expect(await rig.sales()).toEqual([]);
      expect(await rig.call(field)).toBe("tea #2");
    }

    test("that lets an SQL error through fails with its library's own error", async () => {
      const finish = (tx) => rig.raw(tx, "select * from absent");
      const { originalError } = await rig.server().error(FIELDS[0], { finish });

      expect(originalError.message).toMatch(/absent/);
      expect(originalError.message).not.toMatch(/ledger|dedupe_/);
      expect(await rig.sales()).toEqual([]);
    });

    test("that throws an error of its own with a database's number as its code keeps that error", async () => {
      for (const code of [40001, 1213, "1205"]) {
        const finish = () => {
          throw Object.assign(new Error("Out of stock"), { code });
        };
        expect(await rig.call(FIELDS[0], { finish })).toBe("Out of stock");
      }
    });

    test("that throws an error of its own keeps it, whatever is inside", async () => {
      const causes = [
        { code: "55P03" },
        { code: "40P01" },
        { errno: 1213 },
        { code: "SQLITE_BUSY" },
        { code: "57P01" },
      ];
      const errors = causes.flatMap((cause) => [
        Object.assign(new GraphQLError("Out of stock"), { cause }),
        new GraphQLError("Out of stock", { originalError: Object.assign(new Error(), cause) }),
        new Error("Out of stock", { cause }),
      ]);
      // As from an HTTP call in the callback.
      errors.push(Object.assign(new Error("Out of stock"), { code: "ECONNREFUSED" }));
      for (const error of errors)
        expect(
          await rig.call(FIELDS[0], {
            finish: () => {
              throw error;
            },
          }),
        ).toBe("Out of stock");
    });

    if (!rig.stack.synchronous) {
      test.each(FIELDS)("of %s that sends a ROLLBACK itself is not acknowledged", async (field) => {
        // The comment gets it past the ledgers that refuse such a statement outright.
        const finish = (tx) => rig.raw(tx, "/**/ rollback").then(() => "sold");

        expect(await rig.call(field, { finish })).toMatch(/ended the transaction|rolled back|aborted/);
        expect([await rig.sales(), await rig.call(field)]).toEqual([[], "tea #2"]);
      });
    }

    if (dialect === "postgres") {
      test.each(FIELDS)("of %s that swallows an SQL error is not acknowledged", async (field) => {
        await expectNothingCommitted(field, await rig.call(field, { finish: swallowing("select 1 / 0") }));
      });
    } else {
      test("that swallows an error which undoes only its statement commits all the rest", async () => {
        expect(await rig.call(FIELDS[0], { finish: swallowing("select * from absent") })).toBe("swallowed");
        expect(await rig.sales()).toEqual(["after", "tea"]);
      });
    }

    if (dialect === "sqlite") {
      test.each(FIELDS)(
        "of %s that swallows the end of its transaction is not acknowledged",
        async (field) => {
          const finish = swallowing(
            "insert or rollback into dedupe_claims (digest) values ('no fingerprint')",
          );

          expect(await rig.call(field, { finish })).toMatch(/rolled back|aborted/);
          expect(await rig.sales()).not.toContain("tea");
          expect(await rig.call(field)).toBe("tea #2");
        },
      );
    }

    // On PostgreSQL a deadlock is an SQL error like any other. MySQL ends the transaction, and goes on without one.
    if (dialect === "mysql") {
      test.for(FIELDS)("of %s that swallows a deadlock is not acknowledged", async (field, t) => {
        const deadlock = await deadlocker(rig, t);
        const answer = await rig.call(field, {
          finish: (tx) => deadlock(tx, (text) => swallowing(text)(tx)),
        });

        expect(answer).toMatch(/rolled back|rollback has been called/);
        expect(await rig.sales()).toEqual(rig.stack.writesAfterDeadlock ? ["after"] : []);
        expect(await rig.call(field)).toBe("tea #2");
      });
    }
  });

const BLOCKED =
  "select 1 from information_schema.processlist where db = database() and info like 'update stock%'";

/** For MySQL. Gives a function that calls `lose` with a statement which loses a deadlock if it runs on `tx`. */
export async function deadlocker(rig: Rig, { onTestFinished }) {
  const rival = await observe.mysql(rig.url);
  onTestFinished(() => rival.close());
  await rig.exec("create table if not exists stock (id int primary key, n int)");
  await rig.exec(`replace into stock values ${Array.from({ length: 50 }, (_, id) => `(${id}, 0)`)}`);
  // MySQL ends the transaction that has written less, so the rival writes more.
  await rival.query("begin");
  await rival.query("update stock set n = 1 where id > 0");
  return async (tx, lose = (text: string) => rig.raw(tx, text)) => {
    await rig.raw(tx, "update stock set n = 2 where id = 0");
    const crossing = rival.query("update stock set n = 1 where id = 0");
    await until(async () => (await rig.exec(BLOCKED)).length > 0);
    return Promise.resolve(lose("update stock set n = 2 where id = 1")).finally(() => crossing);
  };
}
