// Which GraphQL operation a request holds.
import { isObject, parseJson } from "./json.js";
import { fail } from "./options.js";

type Json = Record<string, unknown>;

export interface Operation {
  name: string;
  /** The request's JSON body. */
  json: Json;
}

export interface HttpRequest {
  url: string;
  method: string;
  /** Its text, a form, or something that was not read. */
  body: unknown;
}

const STRINGS_COMMENTS_AND_COMMAS = /"""(?:\\"""|[\s\S])*?"""|"(?:\\.|[^"\\])*"|#.*|,/g;
const OPERATION_NAMES = /(?:^|\})\s*(?:mutation|query)\s+(\w+)/g;
const GRAPHQL_ENDPOINT = /^[^?#]*graphql\/?([?#]|$)/i;
const PERSISTED_ID = /doc_id|documentId|persistedQuery/;
const GRAPHQL_MEMBERS = /^(doc_id|documentId|operationName|query|variables|extensions)$/;
/** The first part of an upload, in the text of its form. */
const OPERATIONS_PART = /^--.*\r\n.*name="operations"[\s\S]*?\r\n\r\n([\s\S]*?)\r\n--/;

function namesIn({ operationName, query }: Json): unknown[] {
  if (operationName) return [operationName];
  if (typeof query !== "string") return [];
  const code = query.replace(STRINGS_COMMENTS_AND_COMMAS, " ");
  return Array.from(code.matchAll(OPERATION_NAMES), ([, name]) => name);
}

/** Other APIs have ids too, so away from a GraphQL endpoint the whole body must have GraphQL's shape. */
function hasOnlyPersistedId(request: Json, atEndpoint: boolean): boolean {
  const { operationName, query, variables, extensions, doc_id, documentId, id, queryId } = request;
  if (operationName || query) return false;
  if (isObject(extensions) && extensions.persistedQuery) return true;
  if (atEndpoint) return !!(doc_id ?? documentId ?? id ?? queryId);
  const isGraphQL = !!variables && Object.keys(request).every((member) => GRAPHQL_MEMBERS.test(member));
  return isGraphQL && !!(doc_id ?? documentId);
}

/** The GraphQL requests in a form or a query string. React Native's forms have `getAll`, but no `get`. */
function requestsInFields(fields: Partial<Pick<FormData, "getAll">>): unknown[] {
  const field = (name: string): unknown => fields.getAll?.(name)[0];
  const members = ["operationName", "query", "doc_id", "documentId"].map((name) => [name, field(name)]);
  const request = { ...Object.fromEntries(members), extensions: parseJson(field("extensions")) };
  return [request, parseJson(field("operations"))];
}

/** Finds one of `names` in a request. Throws if it is there, or may be, in a form that one key cannot protect. */
export function findOperation(
  names: readonly string[],
  { url, method, body }: HttpRequest,
): Operation | undefined {
  const atEndpoint = GRAPHQL_ENDPOINT.test(url);
  // A search is far cheaper than parsing, which the bodies of other APIs are spared.
  const isWorthParsing = (text: unknown): text is string =>
    typeof text === "string" &&
    (atEndpoint || PERSISTED_ID.test(text) || names.some((name) => text.includes(name)));
  const nameIn = (requests: Json[]): string | undefined => {
    const found = requests.flatMap(namesIn);
    return names.find((name) => found.includes(name));
  };

  const places: unknown[] = [];
  if (isWorthParsing(body)) {
    const json = parseJson(body);
    const name = isObject(json) && nameIn([json]);
    if (name) return { name, json };
    places.push(json ?? parseJson(OPERATIONS_PART.exec(body)?.[1]) ?? { query: body });
  } else if (isObject(body)) places.push(...requestsInFields(body));
  const queryString = url.split("?")[1];
  if (isWorthParsing(queryString)) places.push(...requestsInFields(new URLSearchParams(queryString)));

  const requests = places.flat().filter(isObject);
  const name = nameIn(requests);
  if (name) fail(`${name} must be sent alone in a JSON body, not in a batch, a form or a URL`);
  // A GET cannot be a mutation.
  if (method.toUpperCase() !== "GET" && requests.some((request) => hasOnlyPersistedId(request, atEndpoint)))
    fail("a persisted request cannot be recognised without its name. Send operationName beside its id");
  return undefined;
}
