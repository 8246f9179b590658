// `graphql-dedupe race`: many copies of a mutation at once, and what became of them.
import { isIPv6 } from "node:net";
import { loadSettings } from "../settings.js";
import { send, sendBurst, type Target } from "./burst.js";
import { demonstrate, type Race } from "./demo.js";
import { duration, type Report, table } from "./output.js";

export interface RaceOptions {
  readonly query?: string;
  readonly variables?: object;
  readonly header?: Target["headers"];
  readonly count: number;
}

function localEndpoint(): string {
  const { HOST, PORT } = loadSettings();
  // A server that listens everywhere also listens on loopback.
  const host = ["0.0.0.0", "::"].includes(HOST) ? "127.0.0.1" : HOST;
  return `http://${isIPv6(host) ? `[${host}]` : host}:${PORT}/graphql`;
}

/** Names a wrong address once, rather than in every call. */
async function assertReachable(target: Target): Promise<void> {
  for (const url of target.endpoints) {
    const { code, message } = await send(url, target, { query: "{ __typename }" });
    if (code === "NO_ANSWER") {
      throw new Error(
        `No answer from ${url} (${message}). Start the server first, or name another endpoint.`,
      );
    }
    if (code?.startsWith("HTTP_"))
      throw new Error(`${url} is not a GraphQL endpoint, or refuses us (${code}).`);
  }
}

function raceAsText(race: Race): string {
  const rows = race.groups.map(({ outcome, code = "", count, latencyMs, message = "" }) => [
    `${outcome} ${code}`.trim(),
    count,
    latencyMs.p50,
    latencyMs.p95,
    latencyMs.max,
    message,
  ]);
  const written = race.rowsWritten === undefined ? "" : ` Rows written: ${race.rowsWritten}.`;
  return [
    `${race.name} × ${race.calls}, in ${duration(race.elapsedMs)}`,
    table(["Outcome", "Calls", "p50 ms", "p95 ms", "max ms", ""], rows).replace(/^/gm, "  "),
    `  Distinct results: ${race.distinctResults}.${written}`,
  ].join("\n");
}

export async function race(urls: readonly string[], options: RaceOptions): Promise<Report> {
  const { query, variables, header: headers = [], count } = options;
  const [first = localEndpoint(), ...others] = urls;
  const endpoints = [first, ...others] as const;
  const target = { endpoints, headers };
  await assertReachable(target);
  const races: Race[] =
    query === undefined
      ? await demonstrate(target, count)
      : [{ name: "mutation", ...(await sendBurst(target, { query, variables }, count)) }];
  const duplicated = query === undefined && races.some(({ distinctResults }) => distinctResults > 1);
  return {
    json: { endpoints, races },
    text: [`Racing ${endpoints.join(", ")}`, ...races.map(raceAsText)].join("\n\n"),
    failed: duplicated || races.some(({ failed }) => failed > 0),
  };
}
