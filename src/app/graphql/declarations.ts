import { type GraphQLSchema, isObjectType, valueFromASTUntyped } from "graphql";

/** What the server needs to know of one `@dedupe` directive. The library checks it and does the rest. */
export interface Declaration {
  /** The paths of each listed key, without the `as name` that may follow one. */
  readonly keys: readonly (readonly string[])[];
  readonly loose: boolean;
  /** Whether the field runs while the store is down. */
  readonly proceeds: boolean;
}

/** By field, as "Mutation.createUser". */
export type Declarations = ReadonlyMap<string, Declaration>;

export function declarationsIn(schema: GraphQLSchema): Declarations {
  const declarations = new Map<string, Declaration>();
  for (const type of Object.values(schema.getTypeMap()).filter(isObjectType)) {
    for (const field of Object.values(type.getFields())) {
      const directive = field.astNode?.directives?.find(({ name }) => name.value === "dedupe");
      if (!directive) continue;
      const { keys, match, onOutage } = Object.fromEntries(
        directive.arguments?.map(({ name, value }) => [name.value, valueFromASTUntyped(value)]) ?? [],
      );
      declarations.set(`${type.name}.${field.name}`, {
        keys: [keys ?? []].flat().map((entry) =>
          String(entry)
            .split(",")
            .map((part) => part.replace(/\sas\b.*/is, "").trim()),
        ),
        loose: match === "LOOSE",
        proceeds: onOutage === "PROCEED",
      });
    }
  }
  return declarations;
}
