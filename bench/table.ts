import { type Comparison, median, pairedRatios } from "./rounds.js";

export const times = (ratio: number): string => `${ratio.toFixed(ratio < 10 ? 2 : 0)}×`;

/** In Markdown, as docs/performance.md has it. */
export function tableOf(comparisons: readonly Comparison[]): string {
  const rows = comparisons.map((comparison) => {
    const { work, peer, unit, ours, theirs } = comparison;
    const figure = (values: readonly number[]): string =>
      Math.round(median(values)).toLocaleString("en") + unit;
    const ratios = pairedRatios(comparison);
    const range = `${times(Math.min(...ratios))} to ${times(Math.max(...ratios))}`;
    return `| ${[work, peer, figure(ours), figure(theirs), times(median(ratios)), range].join(" | ")} |`;
  });
  return [
    "| Work | Against | Ours | Theirs | Speed | Its range |",
    "|---|---|--:|--:|--:|--:|",
    ...rows,
  ].join("\n");
}
