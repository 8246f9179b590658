// A run's result as text.
import type { Call } from "./history.js";
import type { ChaosResult } from "./run.js";

const PROMPT_MS = 5000;
const EXAMPLES = 5;

export const row = (label: string, value: string | number): string => `${label.padEnd(34)}${value}`;

/** Rounded down, so that 100% means all. */
const share = (part: number, whole: number): string =>
  `${(Math.floor((part / whole) * 10_000) / 100).toFixed(2)}% (${part} of ${whole})`;

function latencies(calls: Call[]): string {
  const sorted = calls.map(({ tookMs }) => Math.round(tookMs)).sort((a, b) => a - b);
  const at = (quantile: number): number => sorted[Math.ceil(sorted.length * quantile) - 1] ?? 0;
  return `median ${at(0.5)} ms, 99th percentile ${at(0.99)} ms, slowest ${at(1)} ms`;
}

export function tally(names: string[]): [name: string, count: number][] {
  return [...new Set(names)].sort().map((name) => [name, names.filter((other) => other === name).length]);
}

/** For each kind of fault, the calls of the orders that began while one lasted or in the second after. */
function faultRows({ intents, strikes }: ChaosResult): string[] {
  return tally(strikes.map(({ name }) => name)).map(([name, count]) => {
    const spans = strikes.filter((strike) => strike.name === name);
    const calls = intents
      .filter(({ startedAt: at }) => spans.some((span) => span.startedAt <= at && at < span.endedAt + 1000))
      .flatMap((intent) => intent.calls);
    return row(`  ${count} × ${name}`, `${calls.length} calls, ${latencies(calls)}`);
  });
}

export function violationRows(violations: object): string[] {
  return Object.entries(violations).flatMap(([kind, lines]: [string, string[]]) => [
    row(kind, lines.length),
    ...lines.slice(0, EXAMPLES).map((line) => `  ${line}`),
  ]);
}

export function report(result: ChaosResult): string {
  const { intents, strikes, rows, violations } = result;
  const calls = intents.flatMap((intent) => intent.calls);
  const answered = calls.filter(({ id }) => id);
  const setbacks = intents.flatMap((intent) => intent.setbacks);
  return [
    row("intended orders", intents.length),
    row("acknowledged orders", intents.filter((intent) => intent.calls.some(({ id }) => id)).length),
    row("orders in the database", rows),
    row("calls answered", share(answered.length, calls.length)),
    row(
      "calls answered within 5 s",
      share(answered.filter((c) => c.tookMs <= PROMPT_MS).length, calls.length),
    ),
    row("latency, with retries", latencies(calls)),
    row("retries", setbacks.length),
    ...tally(setbacks).map(([code, count]) => row(`  ${code}`, count)),
    row("faults", strikes.length),
    ...faultRows(result),
    ...violationRows(violations),
  ].join("\n");
}
