// The guard as a plugin. It is listed after scope-auth, since the first plugin runs first.
import { createDedupe } from "@graphql-dedupe/core";
import SchemaBuilder, { BasePlugin, type SchemaTypes } from "@pothos/core";
import ScopeAuthPlugin from "@pothos/plugin-scope-auth";
import type { GraphQLFieldResolver } from "graphql";
import { type Context, type Order, options, saveOrder } from "./orders.js";

export const dedupe = createDedupe(options);

type Resolve = GraphQLFieldResolver<unknown, object, object>;
class DedupePlugin<Types extends SchemaTypes> extends BasePlugin<Types> {
  override wrapResolve(resolve: Resolve): Resolve {
    return (source, args, context, info) => dedupe.middleware(resolve, source, args, context, info);
  }
}
declare global {
  namespace PothosSchemaTypes {
    interface Plugins<Types extends SchemaTypes> {
      dedupe: DedupePlugin<Types>;
    }
  }
}
SchemaBuilder.registerPlugin("dedupe", DedupePlugin);

const builder = new SchemaBuilder<{ Context: Context; AuthScopes: { mayOrder: boolean } }>({
  plugins: [ScopeAuthPlugin, "dedupe"],
  scopeAuth: { authScopes: ({ user }) => ({ mayOrder: user?.mayOrder === true }) },
});
const OrderType = builder.objectRef<Order>("Order").implement({
  fields: (t) => ({ id: t.exposeID("id"), label: t.exposeString("label") }),
});
const OrderInput = builder.inputType("OrderInput", {
  fields: (t) => ({ reference: t.string({ required: true }), quantity: t.int({ required: true }) }),
});
builder.queryType({ fields: (t) => ({ ok: t.boolean({ resolve: () => true }) }) });
builder.mutationType({
  fields: (t) => ({
    createOrder: t.field({
      type: OrderType,
      args: { input: t.arg({ type: OrderInput, required: true }) },
      authScopes: { mayOrder: true },
      extensions: { directives: { dedupe: { keys: ["reference"], onDuplicate: "REPLAY" } } },
      resolve: (_, { input }, _context, info) => saveOrder(input, info),
    }),
  }),
});

export const schema = builder.toSchema();
dedupe.check(schema);
