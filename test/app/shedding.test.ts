// What the server refuses because it has waited too long, and what it must not refuse.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { turnsBetweenConnections } from "../../src/app/http/turns.js";
import { RequestQueue } from "../../src/app/request-queue.js";
import { newSqlitePath, readRows } from "../support/database.js";
import { LOOPBACK } from "../support/ports.js";
import { startServer } from "../support/server.js";
import { until } from "../support/until.js";
import { CREATE_ORDER, CREATE_USER, onEachDialect, orderOf, startApp } from "./harness.js";

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const stall = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

function post(query, variables?) {
  const body = JSON.stringify({ query, variables });
  return `POST /graphql HTTP/1.1\r\nhost: shop\r\ncontent-type: application/json\r\ncontent-length: ${body.length}\r\n\r\n${body}`;
}

/** Makes a repository's method wait until `release`, as on a database that has stopped answering. */
function holdBack(repository, method) {
  const original = repository[method];
  let release: (value?: unknown) => void;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  const spy = vi
    .spyOn(repository, method)
    .mockImplementation((...args) => released.then(() => original(...args)));
  onTestFinished(() => release());
  return { calls: spy.mock.calls, release };
}

/** A clock that moves only when the test says so. */
function stoppedClock() {
  const clock = { now: 0 };
  const spy = vi.spyOn(performance, "now").mockImplementation(() => clock.now);
  onTestFinished(() => spy.mockRestore());
  return clock;
}

test("behind a slow database, what cannot start gets SERVER_BUSY and does not run, and what runs is answered", async () => {
  const { app, graphql, get } = await startApp();
  await graphql(CREATE_USER);
  const reads = holdBack(app.database.users, "list");
  const running = times(256, () => graphql("{ users(first: 1) { nodes { id } } }"));
  await until(() => reads.calls.length === 256);

  const origin = "http://localhost:5173";
  const orders = times(20, (index) => graphql(CREATE_ORDER, orderOf({ note: `${index}` }), { origin }));
  for (const { status, headers, errors } of await Promise.all(orders)) {
    expect([status, errors[0].extensions.code, headers["retry-after"]]).toEqual([503, "SERVER_BUSY", "1"]);
    expect(headers["access-control-allow-origin"]).toBe(origin);
    expect(headers["access-control-expose-headers"]).toContain("Retry-After");
  }
  expect(await (await get("/metrics")).text()).toMatch(/^dedupe_server_busy_total 20$/m);

  reads.release();
  expect((await Promise.all(running)).flatMap(({ errors }) => errors ?? [])).toEqual([]);
  expect((await graphql(CREATE_ORDER, orderOf())).data.createOrder.id).toBe("1");
});

test("a burst of 100 is not refused, though the process stalls while they wait", async () => {
  const { app, graphql } = await startApp();
  const burst = () => Promise.all(times(100, () => graphql("{ users { nodes { id } } }")));
  // On open connections, they all arrive in one turn.
  await burst();
  vi.spyOn(app.database.users, "list").mockImplementationOnce(async () => stall(1200) && []);
  expect((await burst()).map(({ status }) => status)).toEqual(times(100, () => 200));
});

test("a request whose client has gone before it starts does not run", async () => {
  const DATABASE_URL = newSqlitePath();
  const server = await startServer({ DATABASE_URL });
  await server.graphql(CREATE_USER);
  const keptAlive = connect(server.port, LOOPBACK);
  keptAlive.write(post("{ __typename }"));
  await once(keptAlive, "data");

  server.pause();
  for (const [index, socket] of [keptAlive, connect(server.port, LOOPBACK)].entries()) {
    await once(socket.end(post(CREATE_ORDER, orderOf({ note: `gone ${index}` }))), "finish");
    socket.destroy();
  }
  server.resume();
  await server.graphql(CREATE_ORDER, orderOf({ note: "stayed" }));
  expect(await server.stop()).toBe(0);
  expect(await readRows(DATABASE_URL, "select note from orders")).toEqual([{ note: "stayed" }]);
});

onEachDialect((newDatabase) => {
  test("a stop closes nothing under an operation whose client has left", async () => {
    const env = await newDatabase();
    const { app, url, logs, get, stop } = await startApp(env);
    const inserts = holdBack(app.database.users, "insert");
    const create = (name, age) =>
      `${name}: createUser(name: "${name}", age: ${age}, sex: OTHER) { orders { totalCount } }`;
    const socket = connect(Number(new URL(url).port), LOOPBACK);
    socket.write(post(`mutation { ${create("a", 1)} ${create("b", 2)} }`));
    await until(() => inserts.calls.length === 1);
    socket.destroy();

    logs.length = 0;
    const stopped = stop();
    await until(() =>
      get("/healthz").then(
        () => false,
        () => true,
      ),
    );
    inserts.release();
    await stopped;
    expect(await readRows(env.DATABASE_URL, "select name from users order by id")).toEqual([
      { name: "a" },
      { name: "b" },
    ]);
    expect(logs).toEqual([]);
  });
});

test("queued work waits until every new connection has been accepted", async () => {
  stoppedClock();
  const sockets = [];
  const server = createServer((socket) => sockets.push(socket));
  const turn = turnsBetweenConnections(server);
  await once(server.listen(0, LOOPBACK), "listening");
  const clients = times(50, () => connect(server.address().port, LOOPBACK).on("error", () => {}));
  await once(server, "connection");
  await turn();
  await turn();
  expect(sockets.length).toBe(50);
  for (const socket of [...clients, ...sockets]) socket.destroy();
  server.close();
});

/** Sends requests of these weights at once, each of which blocks for `costMs`. Lists what ran in each turn. */
async function turnsOf(requests) {
  const clock = stoppedClock();
  const turns = [];
  let refusals = 0;
  const queue = new RequestQueue({
    nextTurn: () => nextTurn().then(() => void turns.push([])),
    onRefusal: () => refusals++,
  });
  await Promise.all(
    requests.map(async ({ name, weight, costMs }) => {
      const leave = await queue.enter({ weight, isGone: () => false });
      if (!leave) return;
      turns.at(-1).push(name);
      clock.now += costMs;
      leave();
    }),
  );
  return { turns: turns.filter((names) => names.length > 0).map((names) => names.join(" ")), refusals };
}

test("small requests start in slices, and pass the large ones that came before them", async () => {
  const large = times(3, () => ({ name: "large", weight: 50, costMs: 50 }));
  const small = times(6, () => ({ name: "small", weight: 1, costMs: 10 }));
  expect(await turnsOf([...large, ...small])).toEqual({
    turns: ["large small small", "small small", "small small", "large", "large"],
    refusals: 0,
  });
});
