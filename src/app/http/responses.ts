// What leaves the server: errors are masked, and both errors and answers are bounded in size.
import { unwrapResolverError } from "@apollo/server/errors";
import { type FormattedExecutionResult, GraphQLError, type GraphQLFormattedError } from "graphql";
import type { Database } from "../db/repository.js";
import { DATABASE_UNAVAILABLE, INTERNAL_ERROR } from "../errors.js";
import { ANSWER_TOO_LARGE, MAX_ANSWER_BYTES } from "../graphql/answer-size.js";
import { type Logger, reasonOf } from "../log.js";

const MAX_MESSAGE_LENGTH = 1000;
const MAX_LOCATIONS = 10;
const MAX_ERRORS = 100;

/** All that graphql-js says when it has compared too many pairs of fields, to see whether they can merge. */
const GAVE_UP = "Validation aborted.";
const TOO_REPETITIVE =
  "The document repeats fields or fragments too often to be validated. Select each field once.";

/** Cuts out the middle: graphql-js quotes the bad value there, and gives the reason after it. */
export function shortened(message: string): string {
  if (message.length <= MAX_MESSAGE_LENGTH) return message;
  const half = MAX_MESSAGE_LENGTH / 2;
  return `${message.slice(0, half - 1)}…${message.slice(-half)}`.toWellFormed();
}

/** Hides every error but a GraphQLError from the client, since others may hold SQL or a file's path. */
export function errorFormatter(
  database: Database,
  log: Logger,
): (formatted: GraphQLFormattedError, thrown: unknown) => GraphQLFormattedError {
  // One failed query fails every field of its batch, and is logged once.
  let lastLogged: unknown;
  return (formatted, thrown) => {
    const error = unwrapResolverError(thrown);
    if (error instanceof GraphQLError) {
      const locations = formatted.locations?.slice(0, MAX_LOCATIONS);
      const message = formatted.message === GAVE_UP ? TOO_REPETITIVE : shortened(formatted.message);
      return { ...formatted, message, locations };
    }
    const outage = database.isOutage(error);
    if (error !== lastLogged) {
      if (outage) log.warn({ reason: reasonOf(error) }, "database unavailable");
      else log.error({ err: error }, "internal error");
    }
    lastLogged = error;
    return { ...formatted, ...(outage ? DATABASE_UNAVAILABLE : INTERNAL_ERROR) };
  };
}

/** The last check of an answer's size. It covers what resolvers do not count: aliases and introspection. */
export function stringifyResult(result: FormattedExecutionResult): string {
  const { errors, extensions } = result;
  const json = JSON.stringify(errors ? { ...result, errors: errors.slice(0, MAX_ERRORS) } : result);
  const fits = Buffer.byteLength(json) < MAX_ANSWER_BYTES;
  return `${fits ? json : JSON.stringify({ errors: [ANSWER_TOO_LARGE], data: null, extensions })}\n`;
}
