/** The size of every contender's PostgreSQL pool, which is that of our server's. */
export const POOL_SIZE = 16;
