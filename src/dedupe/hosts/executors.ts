import type { GraphQLResolveInfo } from "graphql";

/** Aborts when the client has gone. graphql 17 and Yoga's executor each have their own name for it. */
export function requestSignalOf(info: GraphQLResolveInfo): AbortSignal | undefined {
  const known = info as { getAbortSignal?(): AbortSignal | undefined; signal?: AbortSignal };
  return known.getAbortSignal?.() ?? known.signal;
}
