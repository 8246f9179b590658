// A small GraphQL client on node:http, cheap enough to load a server from the same machine.
import { Agent, type IncomingHttpHeaders, type IncomingMessage, request } from "node:http";
import { json } from "node:stream/consumers";

export interface ResponseError {
  message: string;
  path?: (string | number)[];
  extensions: { code: string; retryable?: boolean; retryAfterMs?: number; key?: string[] };
}

export interface Answer<Data = Record<string, unknown>> {
  status: number;
  headers: IncomingHttpHeaders;
  data?: Data | null;
  errors?: ResponseError[];
  extensions?: Record<string, unknown>;
}

export interface RequestOptions {
  headers?: Record<string, string>;
  /** How long the connection may stay silent. */
  timeoutMs?: number;
}

const agent = new Agent({ keepAlive: true });

/** Rejects only when no whole JSON response arrives. */
export async function graphql<Data = Record<string, unknown>>(
  url: string,
  query: string,
  variables?: object,
  { headers, timeoutMs = 30_000 }: RequestOptions = {},
): Promise<Answer<Data>> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const options = { method: "POST", agent, headers: { "content-type": "application/json", ...headers } };
    const sent = request(url, options, resolve).on("error", reject);
    sent.setTimeout(timeoutMs, () =>
      sent.destroy(Object.assign(new Error(`No answer within ${timeoutMs} ms`), { code: "ETIMEDOUT" })),
    );
    sent.end(JSON.stringify({ query, variables }));
  });
  return {
    status: response.statusCode ?? 0,
    headers: response.headers,
    ...((await json(response)) as object),
  };
}
