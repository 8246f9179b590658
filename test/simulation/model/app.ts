import { buildSchema, executeSync, type GraphQLResolveInfo, type GraphQLSchema, parse } from "graphql";
import { typeDefs } from "../../../src/dedupe/schema/directive.js";

/** What every server of one schedule serves. */
export interface App {
  readonly schema: GraphQLSchema;
  readonly hasLedger: boolean;
  readonly fields: string;
  /** By field, the `info` of a real execution. Calls copy it, since executing each would take most of the time. */
  readonly infos: ReadonlyMap<string, GraphQLResolveInfo>;
}

const built = new Map<string, Omit<App, "hasLedger">>();

/** `fields` is the SDL of the mutations. Each returns a `Row`, and has no required argument. */
export function appOf(fields: string, hasLedger: boolean): App {
  let app = built.get(fields);
  if (!app) {
    const schema = buildSchema(
      `${typeDefs} type Query { ok: Boolean } type Row { id: Int } type Mutation { ${fields} }`,
    );
    const infos = new Map<string, GraphQLResolveInfo>();
    for (const name of Object.keys(schema.getMutationType()?.getFields() ?? {})) {
      const capture = (_args: unknown, _context: unknown, info: GraphQLResolveInfo) =>
        void infos.set(name, info);
      executeSync({ schema, document: parse(`mutation { ${name} { id } }`), rootValue: { [name]: capture } });
    }
    app = { schema, fields, infos };
    built.set(fields, app);
  }
  return { ...app, hasLedger };
}
