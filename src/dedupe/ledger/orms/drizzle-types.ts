/** A Drizzle database, told by its shape so that it may come from your own copy of Drizzle. */
export interface DrizzleDatabase {
  transaction(...args: never[]): unknown;
}

/** The type of the transactions of a Drizzle database. */
export type TransactionOf<Db extends DrizzleDatabase> = Parameters<Parameters<Db["transaction"]>[0]>[0];

/** The one private member that the ledgers rely on: all queries of a database or transaction go through its session's client. */
export interface WithSession<Client> {
  session: { client: Client; transaction(body: (tx: never) => unknown): Promise<unknown> };
}
