import { ApolloServer, type ApolloServerPlugin, type GraphQLRequestListener } from "@apollo/server";
import { unwrapResolverError } from "@apollo/server/errors";
import {
  ApolloServerPluginCacheControlDisabled,
  ApolloServerPluginInlineTraceDisabled,
  ApolloServerPluginLandingPageDisabled,
  ApolloServerPluginSchemaReportingDisabled,
  ApolloServerPluginUsageReportingDisabled,
} from "@apollo/server/plugin/disabled";
import { ApolloServerPluginDrainHttpServer } from "@apollo/server/plugin/drainHttpServer";
import { ApolloServerPluginLandingPageLocalDefault } from "@apollo/server/plugin/landingPage/default";
import { InMemoryLRUCache } from "@apollo/utils.keyvaluecache";
import { fastifyApolloHandler } from "@as-integrations/fastify";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { type DocumentNode, GraphQLError, type GraphQLFormattedError } from "graphql";
import { type Context, ONE_CALLER } from "../context.js";
import { DATABASE_UNAVAILABLE, INTERNAL_ERROR } from "../errors.js";
import { checkOperationSize, limitSelections, MAX_TOKENS } from "../graphql/limits.js";
import { type Logger, reasonOf } from "../log.js";
import type { App } from "../open-app.js";
import type { Settings } from "../settings.js";
import { EXAMPLES } from "./examples.js";

export const REPLAYED_HEADER = "Idempotent-Replayed";

/** How long a stop waits for open requests. Covers a full wait for a key and then for the database. */
const DRAIN_MS = 20_000;

/**
 * A parsed document takes about a hundred times the memory of its text. Apollo's default would keep well
 * over 100 MB of them for clients that write their values into the query.
 */
const CACHED_QUERY_CHARACTERS = 200_000;

const LISTENER: GraphQLRequestListener<Context> = {
  async didResolveOperation({ schema, document, operation, request, contextValue }) {
    if (operation) contextValue.cost = checkOperationSize(schema, document, operation, request.variables);
  },
  async willSendResponse({ response, contextValue: { replayed } }) {
    if (!replayed || response.body.kind !== "single") return;
    response.http.headers.set(REPLAYED_HEADER, "true");
    response.body.singleResult.extensions = { dedupe: { replayed } };
  },
};

function landingPage(sandbox: boolean): ApolloServerPlugin {
  return sandbox
    ? ApolloServerPluginLandingPageLocalDefault({ document: EXAMPLES, embed: { runTelemetry: false } })
    : ApolloServerPluginLandingPageDisabled();
}

/** Hides every error but a GraphQLError from the client, since others may hold SQL or a file's path. */
function masked(
  formatted: GraphQLFormattedError,
  thrown: unknown,
  app: App,
  log: Logger,
): GraphQLFormattedError {
  const error = unwrapResolverError(thrown);
  if (error instanceof GraphQLError) return formatted;
  if (app.database.isOutage(error)) {
    log.warn({ reason: reasonOf(error) }, "database unavailable");
    return { ...formatted, ...DATABASE_UNAVAILABLE };
  }
  log.error({ err: error }, "internal error");
  return { ...formatted, ...INTERNAL_ERROR };
}

function contextOf({ headers }: FastifyRequest, callerHeader: string | undefined): Context {
  return {
    caller: callerHeader ? headers[callerHeader]?.toString() || undefined : ONE_CALLER,
    idempotencyKey: headers["idempotency-key"]?.toString(),
    cost: 0,
  };
}

/** Serves /graphql. The function that it returns stops listening, and waits for open requests. */
export async function mountApollo(
  http: FastifyInstance,
  app: App,
  settings: Settings,
  log: Logger,
): Promise<() => Promise<void>> {
  const sandbox = settings.SANDBOX ?? settings.NODE_ENV !== "production";
  const apollo = new ApolloServer<Context>({
    schema: app.schema,
    logger: log,
    introspection: sandbox,
    includeStacktraceInErrorResponses: false,
    stopOnTerminationSignals: false,
    persistedQueries: false,
    documentStore: new InMemoryLRUCache<DocumentNode>({
      maxSize: CACHED_QUERY_CHARACTERS,
      sizeCalculation: ({ loc }) => loc?.end ?? 1,
    }),
    parseOptions: { maxTokens: MAX_TOKENS },
    validationRules: [limitSelections],
    formatError: (formatted, thrown) => masked(formatted, thrown, app, log),
    plugins: [
      { requestDidStart: async () => LISTENER },
      landingPage(sandbox),
      ApolloServerPluginDrainHttpServer({ httpServer: http.server, stopGracePeriodMillis: DRAIN_MS }),
      ApolloServerPluginCacheControlDisabled(),
      ApolloServerPluginInlineTraceDisabled(),
      ApolloServerPluginSchemaReportingDisabled(),
      ApolloServerPluginUsageReportingDisabled(),
    ],
  });
  await apollo.start();
  const context = async (request: FastifyRequest): Promise<Context> =>
    contextOf(request, settings.CALLER_HEADER);
  http.route({
    url: "/graphql",
    method: ["GET", "POST"],
    handler: fastifyApolloHandler(apollo, { context }),
  });
  return () => apollo.stop();
}
