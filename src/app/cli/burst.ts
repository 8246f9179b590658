// Sends copies of one operation at once, and counts the answers.

export interface Target {
  /** Calls go to these in turn. */
  readonly endpoints: readonly [string, ...string[]];
  readonly headers: readonly [name: string, value: string][];
}

export interface Operation {
  readonly query: string;
  readonly variables?: object | undefined;
}

export interface Answer<Data = unknown> {
  /** "failed" is a call that was not executed, or whose answer never came. */
  readonly outcome: "succeeded" | "replayed" | "refused" | "failed";
  readonly code?: string | undefined;
  readonly message?: string | undefined;
  readonly data?: Data | undefined;
}

/** The answers that share an outcome and a code. */
export interface Group extends Omit<Answer, "data"> {
  readonly count: number;
  readonly latencyMs: { readonly p50: number; readonly p95: number; readonly max: number };
}

export interface BurstSummary {
  readonly calls: number;
  readonly elapsedMs: number;
  readonly succeeded: number;
  readonly replayed: number;
  readonly refused: number;
  readonly failed: number;
  /** How many different `data` values the succeeded and replayed calls got. */
  readonly distinctResults: number;
  readonly groups: readonly Group[];
}

interface ResponseBody<Data> {
  readonly data?: Data;
  readonly errors?: readonly {
    readonly message?: string;
    readonly extensions?: { readonly code?: string };
  }[];
}

type Timed = Answer & { readonly latencyMs: number };

/** Each call holds a socket, and macOS allows a process 256 open files by default. */
const MAX_IN_FLIGHT = 200;
const TIMEOUT_MS = 30_000;
const PROGRESS_EVERY_MS = 2000;
const OUTCOMES = ["succeeded", "replayed", "refused", "failed"] as const;

async function answerOf<Data>(response: Response): Promise<Answer<Data>> {
  const body = (await response.json().catch(() => null)) as ResponseBody<Data> | null;
  const error = body?.errors?.[0];
  if (error) {
    const outcome = body.data === undefined ? "failed" : "refused";
    return { outcome, code: error.extensions?.code, message: error.message };
  }
  if (!body?.data)
    return { outcome: "failed", code: `HTTP_${response.status}`, message: "not a GraphQL response" };
  const replayed = response.headers.get("idempotent-replayed") === "true";
  return { outcome: replayed ? "replayed" : "succeeded", data: body.data };
}

export async function send<Data>(url: string, target: Target, operation: Operation): Promise<Answer<Data>> {
  try {
    const response = await fetch(url, {
      method: "POST",
      headers: { "content-type": "application/json", ...Object.fromEntries(target.headers) },
      body: JSON.stringify(operation),
      // The headers may hold credentials, which are for the named endpoints only.
      redirect: "manual",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    return await answerOf(response);
  } catch (error) {
    const { message, cause } = error as Error & { cause?: NodeJS.ErrnoException };
    return { outcome: "failed", code: "NO_ANSWER", message: cause?.code ?? cause?.message ?? message };
  }
}

function groupOf(answers: readonly Timed[]): Group {
  const sorted = answers.map(({ latencyMs }) => latencyMs).sort((a, b) => a - b);
  const percentile = (share: number): number => Math.round(sorted[Math.ceil(share * sorted.length) - 1] ?? 0);
  const { outcome, code, message } = answers[0] as Timed;
  const latencyMs = { p50: percentile(0.5), p95: percentile(0.95), max: percentile(1) };
  return { outcome, code, message, count: answers.length, latencyMs };
}

function summarize(answers: readonly Timed[], elapsedMs: number): BurstSummary {
  const having = (outcome: Answer["outcome"]): Timed[] =>
    answers.filter((answer) => answer.outcome === outcome);
  const groups = OUTCOMES.map(having).flatMap((alike) => {
    const codes = [...new Set(alike.map(({ code }) => code))].sort();
    return codes.map((code) => groupOf(alike.filter((answer) => answer.code === code)));
  });
  return {
    calls: answers.length,
    elapsedMs: Math.round(elapsedMs),
    succeeded: having("succeeded").length,
    replayed: having("replayed").length,
    refused: having("refused").length,
    failed: having("failed").length,
    distinctResults: new Set(answers.flatMap(({ data }) => (data ? JSON.stringify(data) : []))).size,
    groups,
  };
}

export async function sendBurst(target: Target, operation: Operation, count: number): Promise<BurstSummary> {
  const answers: Timed[] = [];
  let sent = 0;
  async function sendUntilDone(): Promise<void> {
    while (sent < count) {
      const url = target.endpoints[sent++ % target.endpoints.length] as string;
      const sentAt = performance.now();
      const answer = await send(url, target, operation);
      answers.push({ ...answer, latencyMs: performance.now() - sentAt });
    }
  }

  const startedAt = performance.now();
  const progress = setInterval(
    () => console.error(`${answers.length} of ${count} answered`),
    PROGRESS_EVERY_MS,
  );
  await Promise.all(Array.from({ length: Math.min(count, MAX_IN_FLIGHT) }, sendUntilDone));
  clearInterval(progress);
  return summarize(answers, performance.now() - startedAt);
}
