import {
  buildSchema,
  type FieldNode,
  type GraphQLField,
  type GraphQLResolveInfo,
  type GraphQLSchema,
  Kind,
} from "graphql";
import { createDedupe, type Dedupe, type DedupeOptions } from "graphql-dedupe";

export type Resolver<Args> = (args: Args, info: GraphQLResolveInfo) => unknown;

// `authorize` is a function, since a release that --against names may not accept false.
export const dedupeWith = (options: DedupeOptions): Dedupe =>
  createDedupe({ authorize() {}, caller: () => "caller", ...options });

const writeOf = (schema: GraphQLSchema): GraphQLField<unknown, unknown> =>
  schema.getMutationType()?.getFields().write as GraphQLField<unknown, unknown>;

/** `sdl` has one mutation, named `write`. With no `dedupe` it is left unguarded. */
export function schemaOf<Args>(
  sdl: string,
  dedupe: Dedupe | undefined,
  resolver: Resolver<Args>,
): GraphQLSchema {
  const schema = buildSchema(`${dedupe?.typeDefs ?? ""} scalar Any type Query { ok: Boolean } ${sdl}`);
  writeOf(schema).resolve = (_source, args, _context, info) => resolver(args, info);
  return dedupe ? dedupe.apply(schema) : schema;
}

/** The wrapped resolver of the one mutation in `sdl`, to be called as GraphQL calls it. */
export function guarded<Args>(
  sdl: string,
  dedupe: Dedupe,
  resolver: Resolver<Args>,
): (args: Args) => Promise<unknown> {
  const { resolve, type: returnType } = writeOf(schemaOf(sdl, dedupe, resolver));
  const fieldNodes: readonly FieldNode[] = [{ kind: Kind.FIELD, name: { kind: Kind.NAME, value: "write" } }];
  return (args) => {
    const info = { path: { key: "write" }, variableValues: {}, fieldNodes, returnType } as GraphQLResolveInfo;
    return resolve?.(undefined, args, {}, info) as Promise<unknown>;
  };
}
