// What one new key and one insert cost on MySQL, counted on the wire.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { describe, expect, test } from "vitest";
import { ownRig, withoutSweep } from "../../ledger/suite/rig.js";
import { LOOPBACK, reservePort } from "../../support/ports.js";
import { missing } from "../../support/programs.js";
import { DRIZZLE_MYSQL, KNEX_MYSQL, KYSELY_MYSQL, PRISMA_MYSQL, TYPEORM_MYSQL } from "./stacks.js";

/** A packet has three bytes of length and one of sequence. A command is the first of its sequence. */
const HEADER_BYTES = 4;
/** The one command that gets no answer, and so is no round trip. */
const CLOSE_STATEMENT = 0x19;

/** The commands of the second call. The first connects, and shows that the field writes. */
async function commandsOfOneCall(t, stack): Promise<string[]> {
  const commands: string[] = [];
  async function route(url: string): Promise<string> {
    const port = await reservePort();
    const proxy = createServer({ noDelay: true }, (client) => {
      const server = connect({ host: LOOPBACK, port: Number(new URL(url).port), noDelay: true });
      for (const socket of [client, server]) socket.on("error", () => {});
      client.pipe(server).pipe(client);
      client.on("data", (bytes: Buffer) => {
        for (let at = 0, end = 0; at < bytes.length; at = end) {
          end = at + HEADER_BYTES + bytes.readUIntLE(at, 3);
          if (bytes[at + HEADER_BYTES] !== CLOSE_STATEMENT) commands.push(bytes.toString("latin1", at, end));
        }
      });
    });
    await once(proxy.listen(port, LOOPBACK), "listening");
    t.onTestFinished(() => void proxy.close());
    return Object.assign(new URL(url), { port }).href;
  }
  const rig = await ownRig(t, stack, { connections: 1, route });
  const { call } = rig.server({ ledger: withoutSweep(rig.ledger) });
  await call('replay(item: "jam")');
  commands.length = 0;

  expect([await call('replay(item: "tea")'), await rig.sales()]).toEqual(["tea #2", ["jam", "tea"]]);
  return commands;
}

const commitsIn = (commands: string[]): string[] =>
  commands.filter((command) => /commit;?$/i.test(command) && !/autocommit/.test(command));

describe.skipIf(missing("mysql"))("one new key and one insert take", () => {
  test.for([KNEX_MYSQL, KYSELY_MYSQL, TYPEORM_MYSQL, DRIZZLE_MYSQL])(
    "8 statements and 1 commit through $name",
    async (stack, t) => {
      const commands = await commandsOfOneCall(t, stack);

      expect([commands.length, commitsIn(commands).length], commands.join("\n")).toEqual([8, 1]);
    },
  );

  test("10 round trips and 1 commit through Prisma, which prepares every statement", async (t) => {
    const commands = await commandsOfOneCall(t, PRISMA_MYSQL);

    expect([commands.length, commitsIn(commands).length], commands.join("\n")).toEqual([10, 1]);
  });
});
