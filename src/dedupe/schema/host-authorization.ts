// Recognises the hosts that authorise inside a field's resolver, which a replay or a rejection skips.
import type { Field } from "./declaration.js";
import type { WarningCheck } from "./warnings.js";

/** What TypeGraphQL keeps in a global. `roles` is set on the mutations that have `@Authorized`. */
interface TypeGraphqlStorage {
  readonly mutations?: readonly { readonly schemaName: string; readonly roles?: unknown }[];
}

function hasAuthScopes(extensions: Readonly<Record<string, unknown>> | undefined): boolean {
  return Boolean((extensions?.pothosOptions as { authScopes?: unknown } | undefined)?.authScopes);
}

/** TypeGraphQL and code-first NestJS both give every field the extension `complexity`, even if undefined. */
function decoratorHostOf({ name, extensions }: Field): string | undefined {
  if (extensions?.graphqlDedupeDecorator) return "NestJS guards";
  if (!extensions || !("complexity" in extensions) || extensions.pothosOptions) return undefined;
  const storage = (globalThis as { TypeGraphQLMetadataStorage?: TypeGraphqlStorage })
    .TypeGraphQLMetadataStorage;
  const mutations = storage?.mutations?.filter(({ schemaName }) => schemaName === name) ?? [];
  if (mutations.some(({ roles }) => roles)) return "TypeGraphQL's @Authorized";
  // Nest's guards may be global, and leave no trace on a field, so any field of Nest's may have one.
  return mutations.length > 0 ? undefined : "NestJS guards";
}

export const authorizationSkipped: WarningCheck =
  ({ schema, settings, via }) =>
  ({ field, definition }) => {
    if (via !== "apply" || settings.authorize) return undefined;
    const parent = schema.getType(field.slice(0, field.indexOf(".")));
    const scoped = hasAuthScopes(definition.extensions) || hasAuthScopes(parent?.extensions);
    const host = scoped ? "Pothos's authScopes" : decoratorHostOf(definition);
    return (
      host !== undefined && {
        code: "AUTHORIZATION_SKIPPED",
        detail: host,
        text: "is authorised inside its resolver, which a replay or a rejection skips. Use dedupe.middleware (in NestJS, DedupeInterceptor) in place of apply, or set the authorize option.",
      }
    );
  };
