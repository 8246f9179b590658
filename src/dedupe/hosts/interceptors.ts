import type { GraphQLResolveInfo } from "graphql";

/** What the /nestjs entry tells of the interceptors between the guard and the resolver. */
export interface LaterInterceptors {
  /** Whether they gave up, as on a timeout, so that the call's result has not been through them. */
  readonly gaveUp: boolean;
  /** Passes such a result through them, in place of the resolver's. */
  pass(result: unknown): Promise<unknown>;
}

/** A member of `info`. A registered symbol, since the interceptor may be of another copy of this library. */
export const LATER_INTERCEPTORS: unique symbol = Symbol.for("graphql-dedupe.later-interceptors");

export const laterInterceptorsOf = (info: GraphQLResolveInfo): LaterInterceptors | undefined =>
  (info as { [LATER_INTERCEPTORS]?: LaterInterceptors })[LATER_INTERCEPTORS];
