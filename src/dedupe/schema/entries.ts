// The `keys` argument: its entries, their paths, and the names under which values are compared.
import type { Declaration } from "./directive.js";
import { type Complain, type Field, type Path, parsePath, placeOf, tidy } from "./paths.js";

/** One entry of `keys`. */
export interface Entry {
  /** The paths as declared, for `extensions.key`. */
  readonly label: readonly string[];
  /** The paths in the order of their names, for the key encoding. */
  readonly paths: readonly Path[];
}

/** One path of an entry as written, and the name after its `as`. */
interface Part {
  readonly path: string;
  readonly name: string | undefined;
}

const NOT_IN_A_PATH = /[^\w.[\]]+/gu;

/** Equal for two entries whose keys can meet. */
export const signatureOf = (entry: Entry): string => entry.paths.map(({ name }) => name).join(",");

function partOf(written: string): Part {
  const text = tidy(written);
  const [, path = text, name] = /^(.+?)\s+as\b\s*(.*)$/is.exec(text) ?? [];
  return { path, name };
}

/** Why an entry's text cannot be split into paths and names, if it cannot. */
function syntaxMistake(parts: readonly Part[]): string | undefined {
  const paths = parts.map(({ path }) => path);
  if (paths.includes(""))
    return parts.length === 1 ? "is empty." : "has an empty path. Remove the stray comma.";

  const separator = paths.join("").match(NOT_IN_A_PATH)?.[0];
  if (separator !== undefined) {
    const mended = parts.map(({ path, name }) => {
      const joined = path.split(NOT_IN_A_PATH).filter(Boolean).join(",");
      return name ? `${joined} as ${name}` : joined;
    });
    const shown = [...(separator.trim() || separator)][0] ?? "";
    const codePoint = shown.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
    return `holds "${shown}" (U+${codePoint}), but only a plain comma separates paths. Did you mean "${mended.filter(Boolean).join(",")}"?`;
  }

  const misnamed = parts.find(({ name }) => name !== undefined && !/^\w+$/.test(name));
  return (
    misnamed &&
    `needs one name of letters, digits and _ after "${misnamed.path} as", as in "from as account".`
  );
}

/** Resolves one entry of `keys`, or complains and returns undefined. */
function parseEntry(entry: string, field: Field, complain: Complain): Path[] | undefined {
  const refuse = (cause: string): undefined => void complain(`the keys entry "${entry}" ${cause}`);
  const parts = entry.split(",").map(partOf);
  const mistake = syntaxMistake(parts);
  if (mistake) return refuse(mistake);

  const paths = parts.flatMap(({ path: text, name }) => {
    const path = parsePath(text, field, complain);
    if (!path) return [];
    return name === undefined ? path : { ...path, name, renamed: true };
  });
  if (paths.length < parts.length) return undefined;
  if (new Set(paths.map(placeOf)).size < paths.length) return refuse("repeats a path.");
  const lists = new Set(paths.filter(({ inElement }) => inElement).map(({ steps }) => steps.join(".")));
  if (lists.size > 1) return refuse(`goes through more than one list (${[...lists].join(", ")}).`);
  return paths;
}

/**
 * In a group, "users[].email" of a bulk import should meet "email" of a single sign-up, so a path
 * is named from the element on, unless the field has another path that would get the same name.
 */
function namedForGroup(path: Path, all: readonly Path[]): Path {
  if (path.renamed) return path;
  const shortName = ({ name, inElement }: Path): string => (inElement?.length ? inElement.join(".") : name);
  const ambiguous = all.some(
    (other) => !other.renamed && other.name !== path.name && shortName(other) === shortName(path),
  );
  return ambiguous ? path : { ...path, name: shortName(path) };
}

/** The entries of `keys`; undefined if it is left out. */
export function entriesOf(
  { keys, group }: Declaration,
  field: Field,
  complain: Complain,
): Entry[] | undefined {
  if (!keys) return undefined;
  const parsed = keys
    .map((entry) => parseEntry(entry, field, complain))
    .filter((paths) => paths !== undefined);
  const all = parsed.flat();
  const seen = new Set<string>();
  return parsed.map((declared) => {
    const label = declared.map(({ text }) => text);
    const paths = declared
      .map((path) => (group === undefined ? path : namedForGroup(path, all)))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
    const refuse = (cause: string): void => complain(`the keys entry "${label.join(",")}" ${cause}`);

    const namedTwice = paths.find(({ name }, index) => name === paths[index - 1]?.name);
    if (namedTwice) {
      refuse(
        `has the name "${namedTwice.name}" twice. To take a key for each path, make each an entry of its own.`,
      );
    }
    const meaning = paths.map((path) => `${path.name}=${placeOf(path)}`).join();
    if (seen.has(meaning)) refuse("repeats an earlier one.");
    seen.add(meaning);
    return { label, paths };
  });
}
