import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import { describe, expect, onTestFinished, test } from "vitest";
import { newSqlitePath, readRows } from "../support/database.js";
import { LOOPBACK, reservePort } from "../support/ports.js";
import { missing } from "../support/programs.js";
import { startRedis } from "../support/redis.js";
import { startCommand, startServer } from "../support/server.js";
import { run } from "./run.js";

async function race(args: string[]) {
  const { code, stdout } = await run(["race", "--json", ...args]);
  return { code, ...JSON.parse(stdout) };
}

async function listen(listener: RequestListener): Promise<string> {
  const port = await reservePort();
  const server = createServer(listener).listen(port, LOOPBACK);
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  return `http://${LOOPBACK}:${port}/`;
}

test("without arguments it races the local server's two mutations, and can be run again at once", async () => {
  const DATABASE_URL = newSqlitePath();
  const server = await startServer({ DATABASE_URL });
  for (const runs of [1, 2]) {
    const { code, stdout } = await run(["race"], { PORT: `${server.port}` });
    expect(code).toBe(0);
    expect(stdout).toMatch(
      /createUser × 100.*succeeded +1 .*refused DUPLICATE.*Rows written: 1\..*createOrder/s,
    );
    expect(stdout).toMatch(/createOrder × 100.*succeeded +1 .*replayed +99 .*Rows written: 1\./s);
    expect(await readRows(DATABASE_URL, "select id from users")).toHaveLength(runs);
    expect(await readRows(DATABASE_URL, "select id from orders")).toHaveLength(runs);
  }
});

test("when every age and sex is taken, it still races both mutations", async () => {
  const server = await startServer();
  for (let age = 0; age <= 150; age++) {
    const query =
      "mutation ($sex: Sex!, $age: Int!, $name: String!) { createUser(name: $name, age: $age, sex: $sex) { id } }";
    await Promise.all(
      ["FEMALE", "MALE", "OTHER"].map((sex) => server.graphql(query, { name: sex, age, sex })),
    );
  }
  expect((await race([server.url, "-n", "5"])).races).toMatchObject([
    { succeeded: 0, refused: 5, rowsWritten: 0 },
    { succeeded: 1, replayed: 4, rowsWritten: 1 },
  ]);
});

describe.skipIf(missing("redis"))("over two servers", () => {
  test("it races a given mutation, with its variables and headers", async () => {
    const env = { ...(await startRedis()).env, DATABASE_URL: newSqlitePath(), CALLER_HEADER: "x-user" };
    const [a, b] = await Promise.all([startServer(env), startServer(env)]);
    await a.graphql('mutation { createUser(name: "Ada", age: 36, sex: FEMALE) { id } }');
    const [user] = await readRows<{ id: string }>(env.DATABASE_URL, "select id from users");
    const input = { userId: user.id, items: [{ sku: "tea", quantity: 1, unitPriceCents: 5 }] };
    const query = "mutation ($input: CreateOrderInput!) { createOrder(input: $input) { id } }";
    const args = [a.url, b.url, "-n", "20", "--query", query, "--variables", JSON.stringify({ input })];

    expect((await race(args)).races[0].groups).toMatchObject([{ code: "CALLER_REQUIRED", count: 20 }]);
    expect(await race([...args, "--header", "X-User: ada"])).toMatchObject({
      code: 0,
      races: [{ calls: 20, succeeded: 1, replayed: 19, refused: 0, failed: 0, distinctResults: 1 }],
    });
  });
});

test("calls go to the endpoints in turn, and an unguarded server shows as many results as calls", async () => {
  const seen = { a: 0, b: 0 };
  const endpoint = (name: "a" | "b") =>
    listen((_, response) => response.end(JSON.stringify({ data: { id: name + ++seen[name] } })));
  const { races } = await race([
    await endpoint("a"),
    await endpoint("b"),
    "-n",
    "10",
    "--query",
    "mutation { id }",
  ]);
  expect(races).toMatchObject([{ succeeded: 10, distinctResults: 10 }]);
  // Each also got the probe.
  expect(seen).toEqual({ a: 6, b: 6 });
});

test("the calls are in flight together, and a long run shows its progress", async () => {
  const held: (() => void)[] = [];
  const url = await listen((_, response) => {
    const answer = () => response.end('{"data":{"ok":true}}');
    if (held.push(answer) === 1) answer();
  });
  const command = startCommand(["race", url, "-n", "30", "--query", "mutation { ok }"]);
  await command.ready(() => held.length === 31 && command.output().includes("0 of 30 answered"));
  for (const answer of held.slice(1)) answer();
  expect(await command.exited).toBe(0);
});

test("calls that are not executed or not answered fail the race", async () => {
  const server = await startServer();
  expect(await race([server.url, "-n", "3", "--query", "mutation { nope }"])).toMatchObject({
    code: 1,
    races: [{ failed: 3, groups: [{ message: expect.stringContaining("nope") }] }],
  });

  let requests = 0;
  const flaky = await listen((_, response) =>
    ++requests === 2 ? response.destroy() : response.end('{"data":{}}'),
  );
  expect(await race([flaky, "-n", "3", "--query", "mutation { ok }"])).toMatchObject({
    code: 1,
    races: [{ groups: [{ count: 2 }, { outcome: "failed", code: "NO_ANSWER", count: 1 }] }],
  });
});

test("a wrong address is named before anything is fired", async () => {
  const nobody = `http://${LOOPBACK}:${await reservePort()}/graphql`;
  expect(await run(["race", nobody])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`No answer from ${nobody} (ECONNREFUSED). Start the server`),
  });

  const page = await listen((_, response) => response.writeHead(404).end("<h1>Not found</h1>"));
  expect((await run(["race", page])).stderr).toContain("is not a GraphQL endpoint");
});
