import { suggestionList } from "graphql/jsutils/suggestionList.js";

/** A sentence that points to the valid name closest to a wrong one. */
export function nearest(wrong: string, valid: readonly string[]): string {
  const [closest] = suggestionList(wrong, valid);
  if (closest !== undefined) return `Did you mean "${closest}"?`;
  return valid.length > 0 ? `Valid names: ${valid.join(", ")}.` : "There is nothing to choose from.";
}
