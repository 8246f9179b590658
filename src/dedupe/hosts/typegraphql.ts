// What TypeGraphQL keeps in a global.

/** `roles` is set on the mutations that have `@Authorized`. */
interface Mutation {
  readonly schemaName: string;
  readonly roles?: unknown;
}

export function typeGraphqlMutationsNamed(name: string): Mutation[] {
  const storage = (globalThis as { TypeGraphQLMetadataStorage?: { mutations?: readonly Mutation[] } })
    .TypeGraphQLMetadataStorage;
  return storage?.mutations?.filter(({ schemaName }) => schemaName === name) ?? [];
}
