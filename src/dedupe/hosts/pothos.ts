// What Pothos and its plugins leave in a schema and in results.

type Extensions = Readonly<Record<string, unknown>> | undefined;

/** Whether the errors plugin has made this field's union. The guard knows its errors for failures. */
export function usesErrorsPlugin(extensions: Extensions): boolean {
  return Boolean(extensions?.pothosErrors);
}

export function isBuiltByPothos(extensions: Extensions): boolean {
  return Boolean(extensions?.pothosOptions);
}

/** Whether the scope-auth plugin checks this field or type, inside the resolver. */
export function hasAuthScopes(extensions: Extensions): boolean {
  return Boolean((extensions?.pothosOptions as { authScopes?: unknown } | undefined)?.authScopes);
}
