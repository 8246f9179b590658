export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null;

/** Undefined for anything that is not JSON. */
export function parseJson(text: unknown): unknown {
  try {
    return JSON.parse(text as string);
  } catch {
    return undefined;
  }
}

/** Sorts the members of objects, and drops the ignored ones. A path reaches into every item of a list. */
export function normalize(value: unknown, ignore: readonly string[], path = ""): unknown {
  if (Array.isArray(value)) return value.map((item) => normalize(item, ignore, path));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value)
      .filter(([name]) => !ignore.includes(path + name))
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([name, member]) => [name, normalize(member, ignore, `${path}${name}.`)]),
  );
}

/** Whether it holds nothing but objects, like `{}` and `{ input: {} }`. */
export function isEmpty(value: unknown): boolean {
  return isObject(value) && !Array.isArray(value) && Object.values(value).every(isEmpty);
}
