import DataLoader from "dataloader";

export function groupBy<Key, Row>(rows: readonly Row[], keyOf: (row: Row) => Key): Map<Key, Row[]> {
  const groups = new Map<Key, Row[]>();
  for (const row of rows) {
    const group = groups.get(keyOf(row));
    if (group) group.push(row);
    else groups.set(keyOf(row), [row]);
  }
  return groups;
}

/**
 * Turns the look-ups of one tick into one call. Nothing is cached, so all requests can share it, and a
 * read that follows a write sees that write.
 */
export function batched<Key, Value>(
  loadAll: (keys: readonly Key[]) => Promise<Value[]>,
): (key: Key) => Promise<Value> {
  const loader = new DataLoader(loadAll, { cache: false });
  return (key) => loader.load(key);
}

/** Looks up the rows that belong to an id, with one query for all the ids of a tick. */
export function rowsById<Row>(
  query: (ids: number[]) => Promise<Row[]>,
  idOf: (row: Row) => number,
): (id: number) => Promise<Row[]> {
  return batched(async (ids) => {
    const groups = groupBy(await query([...new Set(ids)]), idOf);
    return ids.map((id) => groups.get(id) ?? []);
  });
}
