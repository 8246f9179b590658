import { describe, expect, test } from "vitest";
import type { Rig } from "./rig.js";

export const results = (rig: Rig) =>
  describe("a call", () => {
    test("gets a stored result back whole, whatever text and types it holds", async () => {
      const texts = [
        "'); drop table sales; --",
        '"$1" ? $$',
        "\\",
        "\\'",
        "\\u0000",
        "a\0b",
        "\\\ud800",
        "\udc00😀",
        "é 漢字 👩‍👩‍👧",
        "$& :name @p1",
      ];
      const result = {
        texts,
        names: Object.fromEntries(texts.map((text) => [text, undefined])),
        typed: new Map([[new Date(5), 2n ** 70n]]),
      };
      await rig.call('replay(item: "tea")', { finish: () => result });

      expect(await rig.call('replay(item: "tea")')).toStrictEqual(result);
    });

    test("gets a stored result of nearly 1 MiB back whole", async () => {
      // Mostly ASCII: escaping a whole MiB for MySQL can outlast the idle limit of 5 s on a busy machine.
      const result = `😀é${"x".repeat(54)}`.repeat(17_000);
      await rig.call('replay(item: "tea")', { finish: () => result });

      expect((await rig.call('replay(item: "tea")')) === result).toBe(true);
    });

    test("stores what the codec encodes, and replays what it decodes", async () => {
      const codec = { encode: ({ id }) => id, decode: async (id, { caller }) => ({ id, loadedFor: caller }) };
      await rig.server({ codec }).call('replay(item: "tea")', { finish: () => ({ id: 7, card: "4242" }) });

      expect(await rig.claims()).toMatchObject([{ result: expect.not.stringContaining("4242") }]);
      expect(await rig.server({ codec }).call('replay(item: "tea")')).toEqual({ id: 7, loadedFor: "ann" });
    });

    test.each([
      ["a class instance", new (class Sale {})()],
      ["over 1 MiB", "x".repeat(2 ** 20)],
    ])("commits a result that is %s, warns once, and its duplicate is rejected", async (_name, result) => {
      const first = rig.server();

      expect(await first.call('replay(item: "tea")', { finish: () => result })).toBe(result);
      expect(first.warnings()).toEqual(["RESULT_NOT_STORED"]);
      expect(await rig.call('replay(item: "tea")')).toBe("DUPLICATE");
      expect(await rig.sales()).toEqual(["tea"]);
    });
  });
