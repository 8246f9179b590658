import { type Comparison, median, pairedRatios } from "./rounds.js";

export const times = (ratio: number): string => `${ratio.toFixed(ratio < 10 ? 2 : 0)}×`;

/** The first `textColumns` columns are aligned left, and the figures after them right. */
export function markdownTable(head: string[], textColumns: number, rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.join(" | ")} |`;
  const rule = `|${head.map((_, index) => (index < textColumns ? "---" : "--:")).join("|")}|`;
  return [line(head), rule, ...rows.map(line)].join("\n");
}

/** In Markdown, as docs/contributing/performance.md has it. */
export function tableOf(comparisons: readonly Comparison[]): string {
  const rows = comparisons.map((comparison) => {
    const { work, peer, unit, ours, theirs } = comparison;
    const figure = (values: readonly number[]): string =>
      Math.round(median(values)).toLocaleString("en") + unit;
    const ratios = pairedRatios(comparison);
    const range = `${times(Math.min(...ratios))} to ${times(Math.max(...ratios))}`;
    return [work, peer, figure(ours), figure(theirs), times(median(ratios)), range];
  });
  return markdownTable(["Work", "Against", "Ours", "Theirs", "Speed", "Its range"], 2, rows);
}
