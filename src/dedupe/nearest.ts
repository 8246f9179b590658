/** The fewest insertions, deletions, replacements and swaps of neighbours that turn one text into the other. */
function editDistance(from: string, to: string): number {
  const rows: number[][] = [];
  const at = (row: number, column: number): number => rows[row]?.[column] ?? Infinity;
  for (let row = 0; row <= from.length; row++) {
    const cells = [row];
    rows.push(cells);
    for (let column = 1; column <= to.length; column++) {
      const swapped = from[row - 1] === to[column - 2] && from[row - 2] === to[column - 1];
      cells[column] = Math.min(
        at(row - 1, column) + 1,
        at(row, column - 1) + 1,
        at(row - 1, column - 1) + (from[row - 1] === to[column - 1] ? 0 : 1),
        swapped ? at(row - 2, column - 2) + 1 : Infinity,
      );
    }
  }
  return at(from.length, to.length);
}

/** The valid name with the fewest edits, ignoring letter case, if it is close enough to pass for a typo. */
function closestName(wrong: string, valid: readonly string[]): string | undefined {
  let closest: string | undefined;
  let editsToBeat = Math.floor(wrong.length * 0.4) + 2;
  for (const name of valid) {
    if (Math.abs(name.length - wrong.length) >= editsToBeat) continue;
    const edits = editDistance(wrong.toLowerCase(), name.toLowerCase());
    if (edits < editsToBeat) [closest, editsToBeat] = [name, edits];
  }
  return closest;
}

/** A sentence that points to the valid name closest to a wrong one, or to the field of which it lacks the type. */
export function nearest(wrong: string, valid: readonly string[]): string {
  const closest = valid.find((name) => name.endsWith(`.${wrong}`)) ?? closestName(wrong, valid);
  if (closest !== undefined) return `Did you mean "${closest}"?`;
  return valid.length > 0 ? `Valid names: ${valid.join(", ")}.` : "There is nothing to choose from.";
}
