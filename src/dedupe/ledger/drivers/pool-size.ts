/** What pg, mysql2, postgres.js, Knex and TypeORM all default to. */
const ASSUMED_SIZE = 10;

/** The members in which pools keep their size. */
interface KnownPool {
  /** pg and postgres.js have `max`, and a TypeORM data source has the other two. */
  readonly options?: { max?: unknown; poolSize?: unknown; extra?: { connectionLimit?: unknown } };
  /** tarn, under Knex. */
  readonly max?: unknown;
  /** mysql2, where 0 means no limit. */
  readonly config?: { connectionLimit?: unknown };
}

/** How many connections the pool may open. A size may be text, as it comes from an environment variable. */
export function sizeOf(pool: object): number {
  const { options, max, config } = pool as KnownPool;
  const size = Number(
    options?.max ?? max ?? config?.connectionLimit ?? options?.extra?.connectionLimit ?? options?.poolSize,
  );
  if (size === 0) return Infinity;
  return size >= 1 ? size : ASSUMED_SIZE;
}
