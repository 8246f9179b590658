import {
  type ASTVisitor,
  type DocumentNode,
  type FieldNode,
  type FragmentDefinitionNode,
  GraphQLError,
  type GraphQLField,
  type GraphQLNamedType,
  type GraphQLResolveInfo,
  type GraphQLSchema,
  getNamedType,
  isInterfaceType,
  isObjectType,
  Kind,
  type OperationDefinitionNode,
  type SelectionNode,
  type ValidationContext,
  valueFromASTUntyped,
  visit,
} from "graphql";
import type { Context } from "../context.js";
import { badInput } from "../errors.js";
import { DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE } from "./pagination.js";

export const MAX_BODY_BYTES = 1024 * 1024;
/** Leaves room for an order of 1,000 items that is written out in the query. */
export const MAX_TOKENS = 15_000;
const MAX_SELECTIONS = 1000;
const MAX_DEPTH = 12;
const MAX_ALIASES = 100;
const MAX_COST = 100_000;

type Variables = Readonly<Record<string, unknown>>;

/** The size of a selection, with its fragments expanded. The cost is the number of values that the answer can hold. */
interface Size {
  depth: number;
  aliases: number;
  cost: number;
}

/** Measures each fragment once, since nested spreads can stand for exponentially many fields. */
class SizeCalculator {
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

/**
 * A validation rule. Checking that fields can merge takes quadratic time, so a document with too many
 * is taken out of the traversal before the other rules get into it.
 */
export function limitSelections(context: ValidationContext): ASTVisitor {
  return {
    Document(document) {
      let count = 0;
      visit(document, {
        SelectionSet({ selections }) {
          count += selections.length;
        },
      });
      if (count <= MAX_SELECTIONS) return undefined;
      context.reportError(
        new GraphQLError(`The document has ${count} selections, and the limit is ${MAX_SELECTIONS}.`),
      );
      return null;
    },
  };
}

function checkLimit(what: string, size: number, limit: number, advice = ""): void {
  if (size <= limit) return;
  throw new GraphQLError(`The operation's ${what} is ${size}, and the limit is ${limit}.${advice}`, {
    extensions: { code: "GRAPHQL_VALIDATION_FAILED", http: { status: 400 } },
  });
}

/** Throws if a valid operation is too big to run, and else returns its cost, counting one item for each order. */
export function checkOperationSize(
  schema: GraphQLSchema,
  document: DocumentNode,
  operation: OperationDefinitionNode,
  sent: Variables = {},
): number {
  let variables = sent;
  for (const { variable, defaultValue } of operation.variableDefinitions ?? []) {
    if (defaultValue) variables = { [variable.name.value]: valueFromASTUntyped(defaultValue), ...variables };
  }
  const fragment = (name: string): FragmentDefinitionNode | undefined =>
    document.definitions.find(
      (node): node is FragmentDefinitionNode =>
        node.kind === Kind.FRAGMENT_DEFINITION && node.name.value === name,
    );
  const root = schema.getRootType(operation.operation);
  const { depth, aliases, cost } = new SizeCalculator(schema, fragment, variables).measure(
    operation.selectionSet.selections,
    root,
  );
  checkLimit("depth", depth, MAX_DEPTH);
  checkLimit("number of aliases", aliases, MAX_ALIASES);
  checkLimit("cost", cost, MAX_COST, " Ask for smaller pages with `first`, or for fewer fields.");
  return cost;
}

/** Adds the cost of a list whose length could not be known before the operation ran. */
export function chargeForList(length: number, context: Context, info: GraphQLResolveInfo): void {
  const calculator = new SizeCalculator(info.schema, (name) => info.fragments[name], info.variableValues);
  context.cost += (length - 1) * (calculator.measure(info.fieldNodes, info.parentType).cost - 1);
  if (context.cost > MAX_COST) {
    throw badInput(
      "first",
      `must be smaller: with these ${info.fieldName}, the cost passes the limit of ${MAX_COST}`,
    );
  }
}
