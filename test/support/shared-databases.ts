// One PostgreSQL and one MySQL for a whole test run. Each starts when a test first asks for a database,
// so that a run of a few files pays only for the servers that it uses.
import { once } from "node:events";
import { createServer } from "node:http";
import { startMysql } from "./mysql.js";
import { LOOPBACK, reservePort } from "./ports.js";
import { startPostgres } from "./postgres.js";

const STARTERS = {
  postgres: () => startPostgres({ args: ["-c", "fsync=off", "-c", "max_connections=500"] }),
  mysql: startMysql,
};
type ServerName = keyof typeof STARTERS;

/** For the global set-up, whose environment the test files inherit. Returns the tear-down. */
export async function serveDatabases(): Promise<() => Promise<void>> {
  const started: Partial<Record<ServerName, ReturnType<(typeof STARTERS)[ServerName]>>> = {};
  const listener = createServer(async (request, response) => {
    const name = request.url?.slice(1) as ServerName;
    try {
      started[name] ??= STARTERS[name]();
      response.end(await (await started[name]).createDatabase());
    } catch (error) {
      response.writeHead(500).end(String(error));
    }
  });
  const port = await reservePort();
  await once(listener.listen(port, LOOPBACK).unref(), "listening");
  process.env.TEST_DATABASES_URL = `http://${LOOPBACK}:${port}`;
  return async () => {
    listener.close().closeAllConnections();
    await Promise.allSettled(Object.values(started).map(async (server) => (await server).stop()));
  };
}

/** The URL of an empty database. A test that stops its server, or reads its log, starts its own instead. */
export async function sharedDatabase(name: ServerName): Promise<string> {
  const response = await fetch(`${process.env.TEST_DATABASES_URL}/${name}`, {
    headers: { connection: "close" },
  });
  const text = await response.text();
  if (!response.ok) throw new Error(text);
  return text;
}
