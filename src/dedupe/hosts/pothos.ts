// What Pothos and its plugins leave in a schema and in results.

type Extensions = Readonly<Record<string, unknown>> | undefined;

/** Whether the errors plugin has made this field's union. The guard knows its errors for failures. */
export function usesErrorsPlugin(extensions: Extensions): boolean {
  return Boolean(extensions?.pothosErrors);
}

/** The errors plugin returns what a resolver threw in a proxy, which is no Error until this method is called. */
const UNWRAP = Symbol.for("Pothos.unwrapErrors");

type Wrapped = { [UNWRAP]?: () => void } | null | undefined;

export const isWrappedError = (value: unknown): boolean => typeof (value as Wrapped)?.[UNWRAP] === "function";

export const unwrapError = (value: unknown): void => (value as Wrapped)?.[UNWRAP]?.();
