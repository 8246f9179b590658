import { GraphQLError, type GraphQLFormattedError } from "graphql";

/** `argument` is the path of the value at fault, such as "input.items[2].sku". */
export function badInput(argument: string, fault: string): GraphQLError {
  return new GraphQLError(`${argument} ${fault}.`, {
    extensions: { code: "BAD_USER_INPUT", retryable: false },
  });
}

export function unknownUser(): GraphQLError {
  return new GraphQLError("input.userId names no user.", {
    extensions: { code: "NOT_FOUND", retryable: false },
  });
}

export const DATABASE_UNAVAILABLE: GraphQLFormattedError = {
  message: "The database cannot answer right now. Try again shortly.",
  extensions: { code: "DATABASE_UNAVAILABLE", retryable: true, retryAfterMs: 1000 },
};

export const SERVER_BUSY: GraphQLFormattedError = {
  message: "The server has too much work in progress. Try again shortly.",
  extensions: { code: "SERVER_BUSY", retryable: true, retryAfterMs: 1000 },
};

export const INTERNAL_ERROR: GraphQLFormattedError = {
  message: "Internal server error.",
  extensions: { code: "INTERNAL_SERVER_ERROR", retryable: false },
};
