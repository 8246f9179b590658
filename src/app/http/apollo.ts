import { setTimeout as sleep } from "node:timers/promises";
import {
  ApolloServer,
  type ApolloServerPlugin,
  type GraphQLRequestListener,
  HeaderMap,
} from "@apollo/server";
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
import { type DocumentNode, GraphQLError } from "graphql";
import { type Context, ONE_CALLER } from "../context.js";
import { SERVER_BUSY } from "../errors.js";
import { spareBytesFor } from "../graphql/answer-size.js";
import {
  checkNesting,
  checkOperationSize,
  checkOperationType,
  checkVariables,
  limitDocument,
  MAX_TOKENS,
  MEMORY_PER_COST,
} from "../graphql/limits.js";
import type { Logger } from "../log.js";
import type { App } from "../open-app.js";
import type { Settings } from "../settings.js";
import { admissionOf, type Capacity, queryOf, withBackPressure } from "./back-pressure.js";
import { EXAMPLES } from "./examples.js";
import { callerOf, idempotencyKeyOf } from "./headers.js";
import { errorFormatter, stringifyResult } from "./responses.js";

export const REPLAYED_HEADER = "Idempotent-Replayed";

/** How long a stop waits for open requests. Covers a full wait for a key and then for the database. */
const DRAIN_MS = 20_000;

/**
 * A parsed document takes about a hundred times the memory of its text. Apollo's default would keep well
 * over 100 MB of them for clients that write their values into the query.
 */
const CACHED_QUERY_CHARACTERS = 200_000;

/** Above this size a body's variables are checked twice, to keep the errors about them small. */
const LARGE_BODY_BYTES = 16 * 1024;

/** A large operation reserves its memory only in its turn, so that it holds none while it waits. */
function admit({ cost, reads, reservation }: Context): boolean | Promise<boolean> {
  return reads.expect(cost) && reads.run(() => reservation.grow(cost * MEMORY_PER_COST), cost);
}

const LISTENER: GraphQLRequestListener<Context> = {
  async didResolveOperation({ schema, document, operation, request, contextValue: context }) {
    if (!operation) return;
    checkOperationType(schema, operation);
    context.cost = checkOperationSize(schema, document, operation, request.variables);
    if (context.bodyBytes > LARGE_BODY_BYTES) checkVariables(schema, operation, request.variables);
    if (!(await admit(context))) {
      const http = { status: 503, headers: new HeaderMap([["retry-after", "1"]]) };
      throw new GraphQLError(SERVER_BUSY.message, { extensions: { ...SERVER_BUSY.extensions, http } });
    }
  },
  async willSendResponse({ response, contextValue: { replayed, refusal } }) {
    if (response.body.kind !== "single") return;
    if (refusal) response.body.singleResult = { errors: [refusal], data: null };
    if (!replayed) return;
    response.http.headers.set(REPLAYED_HEADER, "true");
    response.body.singleResult.extensions = { dedupe: { replayed } };
  },
};

function landingPage(sandbox: boolean): ApolloServerPlugin {
  return sandbox
    ? ApolloServerPluginLandingPageLocalDefault({ document: EXAMPLES, embed: { runTelemetry: false } })
    : ApolloServerPluginLandingPageDisabled();
}

function contextOf(request: FastifyRequest, callerHeader: string | undefined): Context {
  checkNesting(queryOf(request));
  const { reservation, reads, bodyBytes } = admissionOf(request);
  return {
    caller: callerHeader ? callerOf(request.raw, callerHeader) : ONE_CALLER,
    idempotencyKey: idempotencyKeyOf(request.raw),
    bodyBytes,
    reservation,
    reads,
    spareBytes: spareBytesFor(bodyBytes),
    cost: 0,
    textBytes: 0,
  };
}

/** Serves /graphql. The function that it returns stops listening, and waits for running operations. */
export async function mountApollo(
  http: FastifyInstance,
  app: App,
  capacity: Capacity,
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
    validationRules: [limitDocument],
    formatError: errorFormatter(app.database, log),
    stringifyResult,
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
  const { route, idle } = withBackPressure(capacity, fastifyApolloHandler(apollo, { context }).bind(http));
  http.route({ url: "/graphql", method: ["GET", "POST"], ...route });
  return async () => {
    const timeIsUp = sleep(DRAIN_MS, undefined, { ref: false });
    await apollo.stop();
    await Promise.race([idle(), timeIsUp]);
  };
}
