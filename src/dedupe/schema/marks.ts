// What `apply` and `middleware` leave on fields, resolvers and calls. The names are strings or
// registered symbols, so that another copy of this library in the same process reads them too.
import type { GraphQLFieldResolver, GraphQLResolveInfo } from "graphql";
import type { Field } from "./paths.js";

export type Resolver = GraphQLFieldResolver<unknown, unknown, Record<string, unknown>>;

/** What `apply` records in the extensions of a field that it has guarded. */
export interface FieldMark {
  /** The directive's arguments, which `hideDefinition` removes from everywhere else. None if it has no directive. */
  readonly written: Readonly<Record<string, unknown>> | undefined;
  /** False if the guard wraps only the default resolver. */
  readonly hadResolver: boolean;
}

const GUARD = Symbol.for("graphql-dedupe.guard");
const INSIDE_GUARD = Symbol.for("graphql-dedupe.insideGuard");

type MarkedResolver = Resolver & { [GUARD]?: true };
type MarkedInfo = GraphQLResolveInfo & { [INSIDE_GUARD]?: Entered | undefined };

/** The guard that has admitted a call, while the call's resolver runs. */
interface Entered {
  readonly field: string;
  readonly guard?: Resolver;
}

/** Whether `apply` has guarded this field. The mark stays when the resolver is wrapped or replaced. */
export function wasGuarded(field: Field): boolean {
  return field.extensions?.graphqlDedupeGuarded === true;
}

export function markOf(field: Field): FieldMark | undefined {
  return field.extensions?.graphqlDedupe as FieldMark | undefined;
}

/** A copy of the extensions with the mark. graphql 16 keeps symbol keys only on an object with no prototype. */
export function withMark(extensions: object, mark: FieldMark): Record<string, unknown> {
  return Object.assign(Object.create(null), extensions, { graphqlDedupeGuarded: true, graphqlDedupe: mark });
}

export function markAsGuard(resolver: Resolver): Resolver {
  return Object.defineProperty(resolver, GUARD, { value: true });
}

export function isGuard(resolver: Resolver | undefined): boolean {
  return (resolver as MarkedResolver | undefined)?.[GUARD] === true;
}

/** The guard of `field` that this call has already passed. A second one would take the call for its own duplicate. */
export function enteredGuard(info: GraphQLResolveInfo, field: string): Entered | undefined {
  const entered = (info as MarkedInfo)[INSIDE_GUARD];
  return entered?.field === field ? entered : undefined;
}

/** Wraps a guard's resolver, so that `enteredGuard` reports the guard while the resolver runs. */
export function insideGuard(entered: Entered, resolve: Resolver): Resolver {
  return async (source, args, context, info: MarkedInfo) => {
    info[INSIDE_GUARD] = entered;
    try {
      return await resolve(source, args, context, info);
    } finally {
      info[INSIDE_GUARD] = undefined;
    }
  };
}
