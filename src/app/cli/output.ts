// How the subcommands print their results.

/** A subcommand's result, in both of its forms. */
export interface Report {
  readonly json: unknown;
  readonly text: string;
  /** Makes the exit code 1. */
  readonly failed?: boolean;
}

export interface OutputOptions {
  readonly json?: boolean;
}

export function print(report: Report, options: OutputOptions): void {
  console.log(options.json ? JSON.stringify(report.json, null, 2) : report.text);
  if (report.failed) process.exitCode = 1;
}

type Cell = string | number;

/** Columns of numbers are aligned to the right. Control characters in a cell never reach the terminal. */
export function table(head: readonly string[], body: readonly (readonly Cell[])[]): string {
  const rows = [head, ...body].map((row) => row.map((cell) => String(cell).replace(/\p{Cc}+/gu, " ")));
  const widths = head.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  const pad = (cell: string, column: number): string =>
    typeof body[0]?.[column] === "number"
      ? cell.padStart(widths[column] ?? 0)
      : cell.padEnd(widths[column] ?? 0);
  return rows.map((row) => row.map(pad).join("  ").trimEnd()).join("\n");
}

const UNITS = [
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1000],
] as const;

export function duration(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => ms >= size) ?? ["ms", 1];
  return `${Number((ms / size).toFixed(1))} ${unit}`;
}
