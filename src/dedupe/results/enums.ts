import { type GraphQLSchema, isEnumType } from "graphql";

// GraphQL finds an enum's name by the identity of its value, so a copy of an object would match none.
// Such a value is stored by its name, as "Type.NAME".

const namesBySchema = new WeakMap<GraphQLSchema, ReadonlyMap<unknown, string>>();

/** The names of the schema's enum values that are objects, functions or symbols. */
export function enumNamesIn(schema: GraphQLSchema): ReadonlyMap<unknown, string> {
  const known = namesBySchema.get(schema);
  if (known) return known;
  const names = new Map<unknown, string>();
  for (const type of Object.values(schema.getTypeMap()).filter(isEnumType)) {
    for (const { name, value } of type.getValues()) {
      if (Object(value) === value || typeof value === "symbol") names.set(value, `${type.name}.${name}`);
    }
  }
  namesBySchema.set(schema, names);
  return names;
}

export function enumValueNamed(name: string, schema: GraphQLSchema | undefined): unknown {
  const [typeName = "", valueName = ""] = name.split(".");
  const type = schema?.getType(typeName);
  const member = isEnumType(type) ? type.getValue(valueName) : undefined;
  if (!member) throw new Error(`It holds the enum value ${name}, which the schema does not have.`);
  return member.value;
}
