import {
  type FieldNode,
  type FragmentDefinitionNode,
  type GraphQLField,
  type GraphQLNamedType,
  type GraphQLSchema,
  getNamedType,
  isInterfaceType,
  isObjectType,
  Kind,
  type SelectionNode,
  valueFromASTUntyped,
} from "graphql";
import { DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE } from "./pagination.js";

export type Variables = Readonly<Record<string, unknown>>;

/** The size of a selection, with its fragments expanded. The cost is the number of values that the answer can hold. */
interface Size {
  depth: number;
  aliases: number;
  cost: number;
}

/** Measures each fragment once, since nested spreads can stand for exponentially many fields. */
export class SizeCalculator {
  readonly #schema: GraphQLSchema;
  readonly #fragment: (name: string) => FragmentDefinitionNode | undefined;
  readonly #variables: Variables;
  #measured: Map<string, Size> | undefined;

  constructor(
    schema: GraphQLSchema,
    fragment: (name: string) => FragmentDefinitionNode | undefined,
    variables: Variables,
  ) {
    this.#schema = schema;
    this.#fragment = fragment;
    this.#variables = variables;
  }

  measure(selections: readonly SelectionNode[], parent: GraphQLNamedType | null | undefined): Size {
    const total = { depth: 0, aliases: 0, cost: 0 };
    for (const selection of selections) {
      const { depth, aliases, cost } = this.#sizeOf(selection, parent);
      total.depth = Math.max(total.depth, depth);
      total.aliases += aliases;
      total.cost += cost;
    }
    return total;
  }

  #sizeOf(node: SelectionNode, parent: GraphQLNamedType | null | undefined): Size {
    if (node.kind === Kind.FRAGMENT_SPREAD) return this.#sizeOfFragment(node.name.value);
    if (node.kind === Kind.INLINE_FRAGMENT) {
      const type = node.typeCondition ? this.#schema.getType(node.typeCondition.name.value) : parent;
      return this.measure(node.selectionSet.selections, type);
    }
    const field =
      isObjectType(parent) || isInterfaceType(parent) ? parent.getFields()[node.name.value] : undefined;
    const below = this.measure(node.selectionSet?.selections ?? [], getNamedType(field?.type));
    return {
      // Introspection, which has no field definition here, is deep by nature and has a limit in graphql-js.
      depth: field ? below.depth + 1 : 0,
      aliases: below.aliases + (node.alias ? 1 : 0),
      cost: 1 + below.cost * this.#pageSize(node, field),
    };
  }

  #sizeOfFragment(name: string): Size {
    this.#measured ??= new Map();
    let size = this.#measured.get(name);
    if (!size) {
      const { selectionSet, typeCondition } = this.#fragment(name) as FragmentDefinitionNode;
      size = this.measure(selectionSet.selections, this.#schema.getType(typeCondition.name.value));
      this.#measured.set(name, size);
    }
    return size;
  }

  #pageSize(node: FieldNode, field: GraphQLField<unknown, unknown> | undefined): number {
    const definition = field?.args.find(({ name }) => name === "first");
    if (!definition) return 1;
    const written = node.arguments?.find(({ name }) => name.value === "first");
    const given = written && valueFromASTUntyped(written.value, this.#variables);
    const size = (given === undefined ? definition.defaultValue : given) ?? DEFAULT_PAGE_SIZE;
    // Any other size is refused later, with a message that names the argument.
    return typeof size === "number" && size >= 1 && size <= MAX_PAGE_SIZE ? size : 1;
  }
}
