// The limits that are checked before an operation runs.
import {
  type ASTVisitor,
  type DocumentNode,
  type FragmentDefinitionNode,
  GraphQLError,
  type GraphQLSchema,
  getVariableValues,
  Kind,
  Lexer,
  type OperationDefinitionNode,
  OperationTypeNode,
  Source,
  TokenKind,
  type ValidationContext,
  valueFromASTUntyped,
  visit,
} from "graphql";
import { SizeCalculator, type Variables } from "./operation-size.js";

export const MAX_BODY_BYTES = 1024 * 1024;
/** Leaves room for an order of 1,000 items that is written out in the query. */
export const MAX_TOKENS = 15_000;
const MAX_NESTING = 100;
const MAX_SELECTIONS = 1000;
const MAX_DEPTH = 12;
const MAX_ALIASES = 100;
const MAX_NAME_LENGTH = 200;
export const MAX_COST = 100_000;
/** An estimate of the bytes of memory that one value of an answer needs while the operation runs. */
export const MEMORY_PER_COST = 400;

/**
 * A validation rule. Checking that fields can merge takes quadratic time, and a name is repeated in every
 * row of an answer and in every error about it. So a document with too many selections or too long a name
 * is taken out of the traversal before the other rules get into it.
 */
export function limitDocument(context: ValidationContext): ASTVisitor {
  return {
    Document(document) {
      let count = 0;
      let longestName = 0;
      visit(document, {
        SelectionSet({ selections }) {
          count += selections.length;
        },
        Name({ value }) {
          longestName = Math.max(longestName, value.length);
        },
      });
      if (count <= MAX_SELECTIONS && longestName <= MAX_NAME_LENGTH) return undefined;
      const excess =
        count > MAX_SELECTIONS
          ? `${count} selections, and the limit is ${MAX_SELECTIONS}`
          : `a name or alias of ${longestName} characters, and the limit is ${MAX_NAME_LENGTH}`;
      context.reportError(new GraphQLError(`The document has ${excess}.`));
      return null;
    },
  };
}

function refusal(code: string, message: string, nodes?: GraphQLError["nodes"]): GraphQLError {
  return new GraphQLError(message, { nodes, extensions: { code, http: { status: 400 } } });
}

/** Leaves a syntax error, or too many tokens, for the parser to report. */
function nestingOf(query: string): number {
  const lexer = new Lexer(new Source(query));
  let open = 0;
  let deepest = 0;
  try {
    for (let count = 0; count <= MAX_TOKENS && lexer.token.kind !== TokenKind.EOF; count++) {
      const { kind } = lexer.advance();
      if (kind === TokenKind.BRACE_L || kind === TokenKind.BRACKET_L) deepest = Math.max(deepest, ++open);
      else if (kind === TokenKind.BRACE_R || kind === TokenKind.BRACKET_R) open--;
    }
  } catch (error) {
    if (!(error instanceof GraphQLError)) throw error;
  }
  return deepest;
}

/** Comes before parsing: the parser and the validation rules recurse into every bracket, until the stack ends. */
export function checkNesting(query: string): void {
  const hasFewBrackets = query.split(/[{[]/, MAX_NESTING + 2).length <= MAX_NESTING + 1;
  if (hasFewBrackets || nestingOf(query) <= MAX_NESTING) return;
  throw refusal("GRAPHQL_PARSE_FAILED", `The document nests brackets more than ${MAX_NESTING} deep.`);
}

/** graphql-js validates an operation of a type that the schema lacks, and fails only when it runs it. */
export function checkOperationType(schema: GraphQLSchema, { operation }: OperationDefinitionNode): void {
  if (operation === OperationTypeNode.SUBSCRIPTION || !schema.getRootType(operation))
    throw refusal("GRAPHQL_VALIDATION_FAILED", `This server has no ${operation}s.`);
}

/** Throws the first error in the variables. Execution would report fifty, each with a copy of the value. */
export function checkVariables(
  schema: GraphQLSchema,
  operation: OperationDefinitionNode,
  sent: Variables = {},
): void {
  const { errors: [error] = [] } = getVariableValues(schema, operation.variableDefinitions ?? [], sent, {
    maxErrors: 1,
  });
  if (error) throw refusal("BAD_USER_INPUT", error.message, error.nodes);
}

function checkLimit(what: string, size: number, limit: number, advice = ""): void {
  if (size <= limit) return;
  throw refusal(
    "GRAPHQL_VALIDATION_FAILED",
    `The operation's ${what} is ${size}, and the limit is ${limit}.${advice}`,
  );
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
