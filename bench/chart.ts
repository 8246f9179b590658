import { type Comparison, median, pairedRatios } from "./rounds.js";
import { times } from "./table.js";

const WIDTH = 840;
const LEFT = 370;
const BARS_WIDTH = 400;
const TOP = 52;
const ROW = 42;

/** An SVG with a bar for each kind of work, against the first peer that is listed for it. */
export function chartOf(comparisons: readonly Comparison[]): string {
  const bars = comparisons
    .filter(({ work }, index) => work !== comparisons[index - 1]?.work)
    .map((comparison) => ({ ...comparison, ratio: median(pairedRatios(comparison)) }));
  const xOf = (ratio: number): number =>
    Math.round(LEFT + (ratio / Math.max(1, ...bars.map((bar) => bar.ratio))) * BARS_WIDTH);
  const bottom = TOP + bars.length * ROW;
  const rows = bars.map(({ work, peer, ratio }, index) => {
    const y = TOP + index * ROW;
    return `<text x="${LEFT - 12}" y="${y + 14}" text-anchor="end">${work}</text>
<text x="${LEFT - 12}" y="${y + 29}" text-anchor="end" font-size="12" fill="#667">against ${peer}</text>
<rect x="${LEFT}" y="${y + 4}" width="${xOf(ratio) - LEFT}" height="26" fill="${ratio < 1 ? "#9aa5b1" : "#2f6fde"}"/>
<text x="${Math.max(xOf(ratio), xOf(1)) + 8}" y="${y + 22}" font-weight="bold">${times(ratio)}</text>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 32}" width="${WIDTH}" font-family="sans-serif" font-size="14" fill="#1b1f27">
<rect width="100%" height="100%" fill="#fff"/>
<text x="20" y="30" font-size="16" font-weight="bold">How many times as fast as the alternative</text>
${rows.join("\n")}
<path d="M${xOf(1)} ${TOP - 4}V${bottom}" stroke="#1b1f27" stroke-dasharray="4 3"/>
<text x="${xOf(1)}" y="${bottom + 18}" text-anchor="middle" font-size="12">equal</text>
</svg>
`;
}
