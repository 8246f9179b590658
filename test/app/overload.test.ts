// One server with a heap of 256 MB, which must outlive every test here.
import { once } from "node:events";
import { Agent, request } from "node:http";
import { connect } from "node:net";
import { json } from "node:stream/consumers";
import Sqlite from "better-sqlite3";
import { afterEach, beforeAll, expect, test } from "vitest";
import { newSqlitePath } from "../support/database.js";
import { LOOPBACK } from "../support/ports.js";
import { SMALL_HEAP, startServer } from "../support/server.js";
import { until } from "../support/until.js";
import { CREATE_ORDER, CREATE_USER, codeOf, ITEM, orderOf } from "./harness.js";

const MIB = 2 ** 20;
const BUSY = { code: "SERVER_BUSY", retryable: true, retryAfterMs: 1000 };
const POST = "POST /graphql HTTP/1.1\r\nhost: shop\r\ncontent-type: application/json\r\n";
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const aliases = (count, field, prefix = "a") =>
  times(count, (index) => `${prefix}${index}: ${field}`).join(" ");

const DATABASE_URL = newSqlitePath();
let server: Awaited<ReturnType<typeof startServer>>;

beforeAll(async () => {
  server = await startServer({ DATABASE_URL, ...SMALL_HEAP });
  await server.graphql(CREATE_USER);
  const db = new Sqlite(DATABASE_URL);
  db.prepare(
    `with recursive n(id) as (select 1 union all select id + 1 from n where id < 500)
     insert into orders select id, 1, 0, 0, ?, 0 from n`,
  ).run("😀".repeat(2000));
  db.close();
});

/** The largest request fits only if the test's requests have given their memory back. */
afterEach(async () => {
  const largest = "{ users(first: 500) { nodes { orders(first: 98) { nodes { id } } } } }";
  await until(async () => !(await server.graphql(largest, { padding: " ".repeat(MIB - 200) })).errors);
});

function stalledUpload(rest) {
  const socket = connect(server.port, LOOPBACK).on("error", () => {});
  const upload = { socket, answer: "" };
  socket.on("data", (bytes) => {
    upload.answer += bytes;
  });
  socket.write(POST + rest);
  return upload;
}

async function expectSmallRefusal(status, code, query, variables?) {
  const answer = await server.graphql(query, variables);
  expect([answer.status, codeOf(answer)]).toEqual([status, code]);
  expect(Number(answer.headers["content-length"])).toBeLessThan(100_000);
  return answer.errors[0].message;
}

test("a long alias or name is refused before it runs", async () => {
  const long = "a".repeat(600_000);
  for (const query of [
    `{ orders(first: 500) { nodes { ${long}: id } } }`,
    `query ${long} { ${times(99, (index) => `a${index}: user(id: $v${index}) { id }`)} }`,
  ])
    expect(await expectSmallRefusal(400, "GRAPHQL_VALIDATION_FAILED", query)).toContain("600000 characters");
});

test("an answer over 8 MiB is one error, whether its text or its aliases make it so", async () => {
  for (const selection of [aliases(100, "note"), aliases(100, "id", "a".repeat(197))]) {
    const query = `{ orders(first: 500) { nodes { ${selection} } } }`;
    expect(await expectSmallRefusal(200, "BAD_USER_INPUT", query)).toContain("8388608 bytes");
  }
});

test("a full page of the longest notes is served, and notes that are not selected are not read", async () => {
  const { data } = await server.graphql("{ orders(first: 500) { nodes { note } } }");
  expect(data.orders.nodes).toEqual(times(500, () => ({ note: "😀".repeat(2000) })));
  const pages = await server.graphql(`{ ${aliases(99, "orders(first: 500) { nodes { id } }")} }`);
  expect([pages.errors, pages.data.a98.nodes.length]).toEqual([undefined, 500]);
});

test("errors about a large value are short, and keep their reason", async () => {
  const unknown = Object.fromEntries(times(50, (index) => [`unknown${index}`, 1]));
  const variables = orderOf({ note: "x".repeat(1_000_000), ...unknown });
  expect(await expectSmallRefusal(400, "BAD_USER_INPUT", CREATE_ORDER, variables)).toMatch(
    /^Variable "\$input" .*Field "unknown0" is not defined/,
  );
  const query = `{ users(first: "${"x".repeat(1_000_000)}") { totalCount } }`;
  await expectSmallRefusal(400, "GRAPHQL_VALIDATION_FAILED", query);
});

/** Node accepts one connection in each turn of its event loop, so a burst needs them open beforehand. */
async function sendTogether(operations) {
  const agent = new Agent({ keepAlive: true, maxFreeSockets: operations.length });
  async function send(operation, onSent = () => {}) {
    const sent = request(server.url, {
      method: "POST",
      agent,
      headers: { "content-type": "application/json" },
    });
    const [response] = await once(sent.end(JSON.stringify(operation), onSent), "response");
    return { status: response.statusCode, headers: response.headers, ...(await json(response)) };
  }
  await Promise.all(operations.map(() => send({ query: "{ __typename }" })));
  server.pause();
  let unsent = operations.length;
  const answers = operations.map((operation) => send(operation, () => --unsent === 0 && server.resume()));
  return Promise.all(answers).finally(() => agent.destroy());
}

function expectSomeRefused(answers) {
  const refused = answers.filter(({ errors }) => errors);
  expect(refused.length).toBeGreaterThan(0);
  expect(refused.length).toBeLessThan(answers.length);
  for (const { status, headers, errors } of refused)
    expect([status, headers["retry-after"], errors[0].extensions]).toEqual([503, "1", BUSY]);
  return refused.length;
}

test("of 1,000 orders of 1,000 items at once, each is made or refused, and a refused one writes nothing", async () => {
  const count = async () => (await server.graphql("{ orders { totalCount } }")).data.orders.totalCount;
  const before = await count();
  const large = orderOf({ items: times(1000, () => ITEM) });
  const query = CREATE_ORDER.replace("createdAt", "items { sku quantity }");
  const answers = await sendTogether(
    times(1000, (index) => ({ query, variables: { ...large, key: `${index}` } })),
  );
  expect((await count()) - before).toBe(1000 - expectSomeRefused(answers));
  expect(await (await fetch(`${server.origin}/metrics`)).text()).toMatch(/^dedupe_server_busy_total [1-9]/m);
}, 180_000);

test.each([
  ["of a declared length", 400, `content-length: ${MIB}\r\n\r\n`],
  ["in chunks", 60, `transfer-encoding: chunked\r\n\r\n${MIB.toString(16)}\r\n`],
])(
  "stalled uploads %s are refused past the limit, and ordinary orders go on",
  async (name, count, framing) => {
    const rest = framing + " ".repeat(MIB - 100);
    const uploads = times(count, () => stalledUpload(rest));
    const refused = () =>
      uploads.filter(({ answer, socket }) => answer.includes(BUSY.code) || socket.destroyed);
    await until(() => refused().length >= count - 19);
    expect(refused().some(({ answer }) => answer.startsWith("HTTP/1.1 503"))).toBe(true);
    expect((await server.graphql(CREATE_ORDER, { ...orderOf(), key: name })).errors).toBeUndefined();
    for (const { socket } of uploads) socket.destroy();
  },
);

test("pipelined requests give their memory back when their connection is lost", async () => {
  const post = (query) => {
    const body = JSON.stringify({ query });
    return `${POST}content-length: ${body.length}\r\n\r\n${body}`;
  };
  // The mutation waits for the file, which keeps the answers behind it queued.
  const writer = new Sqlite(DATABASE_URL).exec("begin immediate");
  const socket = connect(server.port, LOOPBACK).on("error", () => {});
  const wide = "{ users(first: 500) { nodes { orders(first: 20) { nodes { id } } } } }";
  socket.write(post(CREATE_USER.replace("36", "37")) + post(wide).repeat(10));
  await until(
    async () =>
      codeOf(await server.graphql("{ users(first: 500) { nodes { orders { nodes { id } } } } }")) ===
      BUSY.code,
  );
  socket.destroy();
  writer.close();
});
