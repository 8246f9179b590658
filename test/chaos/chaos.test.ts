// Short runs of the command itself, each with every kind of fault once.
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { startProcess } from "../support/processes.js";
import { missing } from "../support/programs.js";

const MAIN = fileURLToPath(new URL("main.ts", import.meta.url));

async function chaos(
  flags: string,
  size = "--orders 600 --rate 60 --servers 2",
): Promise<{ code: number | null; output: string }> {
  const args = `${size} ${flags}`.split(" ");
  const child = startProcess(process.execPath, ["--import=tsx", MAIN, ...args]);
  return { code: await child.exited, output: child.output() };
}

describe.skipIf(missing("redis"))(
  "under kills, pauses, wipes and cut connections",
  { timeout: 180_000 },
  () => {
    test.for([
      ["single", "sqlite", 7],
      ["sentinel", "sqlite", 7],
      ["cluster", "postgres", 8],
      ["quorum", "postgres", 8],
    ] as const)("every order is stored once on %s and %s", async ([topology, database, faults], { skip }) => {
      skip(database === "postgres" && missing("postgres"));
      const { code, output } = await chaos(
        `--topology ${topology} --database ${database} --faults ${faults}`,
      );
      expect(code, output).toBe(0);
      expect(output).toMatch(/^acknowledged orders +600$/m);
      expect(output).toMatch(/^orders in the database +600$/m);
      expect(output).toContain("1 × Redis master killed");
    });

    test.skipIf(missing("postgres"))(
      "no invoice is charged twice, and no charge goes unrecorded",
      async () => {
        const { code, output } = await chaos("--payments --faults 11");
        expect(code, output).toBe(0);
        expect(output).toMatch(/^invoices +600$/m);
        expect(output).toMatch(/^charges +[4-6]\d\d\nrefunds +[1-9]/m);
        expect(output).toMatch(/^charged twice +0$/m);
        expect(output).toContain("1 × provider responses lost");
      },
    );

    test.skipIf(missing("postgres"))("every order is stored once with PostgreSQL as the store", async () => {
      const { code, output } = await chaos("--postgres-store --faults 8");
      expect(code, output).toBe(0);
      expect(output).toMatch(/^acknowledged orders +600$/m);
      expect(output).toMatch(/^orders in the database +600$/m);
      for (const fault of ["PostgreSQL restarted", "PostgreSQL crashed", "store's table emptied"])
        expect(output).toContain(`1 × ${fault}`);
    });

    test.skipIf(missing("postgres"))("every order is stored once through a server on each ORM", async () => {
      const { code, output } = await chaos("--orms --faults 8", "--orders 300 --rate 30");
      expect(code, output).toBe(0);
      expect(output).toMatch(/^acknowledged orders +300$/m);
      expect(output).toMatch(/^orders in the database +300$/m);
      expect(output).toContain("1 × PostgreSQL connections cut");
    });

    test("with the ledger taken out, duplicates are found", async () => {
      const { code, output } = await chaos("--no-ledger --faults 7");
      expect(output).toMatch(/^duplicated +[1-9]/m);
      expect(code).toBe(1);
    });
  },
);
