import { type Entry, signatureOf } from "./entries.js";
import type { Rule } from "./rules.js";

const UNITS = [
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1000],
  ["ms", 1],
] as const;

function duration(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => ms % size === 0) ?? UNITS[3];
  return `${ms / size} ${unit}`;
}

/** "name", "name and age", "name, age and sex". */
export function joinedPaths(paths: readonly string[]): string {
  return paths.length > 1 ? `${paths.slice(0, -1).join(", ")} and ${paths.at(-1)}` : paths.join("");
}

const quoted = (path: string): string => `\`${path}\``;

/** One key in words. `alike` are the entries that have the same names as `entry`, and so meet each other. */
function keyInWords(entry: Entry, alike: readonly Entry[]): string {
  const values = entry.label.map((text) => {
    const name = entry.paths.find((path) => path.text === text)?.name;
    const paths = alike.flatMap((other) => other.paths).filter((path) => path.name === name);
    if (!paths.some(({ renamed }) => renamed)) return quoted(text);
    return `${name} (${[...new Set(paths.map((path) => quoted(path.text)))].join(" or ")})`;
  });
  return `the same ${joinedPaths(values)}`;
}

function keysInWords(entries: readonly Entry[]): string[] {
  return entries.flatMap((entry) => {
    const alike = entries.filter((other) => signatureOf(other) === signatureOf(entry));
    return alike[0] === entry ? keyInWords(entry, alike) : [];
  });
}

function whichCalls({ entries, perCaller, loose, group }: Rule): string {
  const calls = perCaller ? "calls by one caller" : "calls";
  const keys = entries && keysInWords(entries);
  const subject =
    keys?.length === 0 ? `any two ${calls}` : `${calls} with ${keys?.join(", or ") ?? "the same arguments"}`;
  const comparing = loose ? " (ignoring letter case and spacing)" : "";
  const across = group === undefined ? "" : `, across the fields of group "${group}"`;
  return `Deduplicated: ${subject}${comparing} are duplicates${across}.`;
}

function howLong({ ttlMs }: Rule): string {
  if (ttlMs === 0) return "A call blocks its duplicates only while it runs.";
  const window = ttlMs === Infinity ? "permanently" : `for ${duration(ttlMs)}`;
  return `A call blocks its duplicates while it runs, and ${window} after it succeeds.`;
}

function idempotencyInWords({ idempotency, idempotencyKey }: Rule): string | undefined {
  if (!idempotency) return undefined;
  const key = `an idempotency key${idempotencyKey ? ` (${quoted(idempotencyKey.text)})` : ""}`;
  const retry = "only a retry that sends the same key gets the first result.";
  return idempotency === "REQUIRED" ? `A call must send ${key}, and ${retry}` : `With ${key}, ${retry}`;
}

/** The rule in words, for the field's description: introspection does not show applied directives. */
export function ruleInWords(rule: Rule): string {
  return [
    whichCalls(rule),
    rule.ignored.length > 0 &&
      `A repeat may differ in ${joinedPaths(rule.ignored.map(({ text }) => quoted(text)))}.`,
    howLong(rule),
    rule.replays ? "A repeat of the same request gets the first result." : "Duplicates are rejected.",
    rule.waitMs && `A duplicate waits up to ${duration(rule.waitMs)} for a running call.`,
    idempotencyInWords(rule),
    rule.proceeds && "If the lock store is down, the call goes ahead.",
  ]
    .filter(Boolean)
    .join(" ");
}
