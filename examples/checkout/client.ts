// Apollo Client, set up to retry safely.
import { ApolloClient, ApolloLink, CombinedGraphQLErrors, InMemoryCache, ServerError } from "@apollo/client";
import { RetryLink } from "@apollo/client/link/retry";
import { tap, timeout } from "rxjs";

const MAX_ATTEMPTS = 6;
const FIRST_DELAY_MS = 250;
const TIMEOUT_MS = 8000;

/** A mutation without a key may have been carried out, so it is never sent again. */
const isRepeatable = ({ operationType, variables }: ApolloLink.Operation): boolean =>
  operationType === "query" || Boolean(variables.idempotencyKey);

/** RetryLink sees only thrown errors, so this throws for a request that hangs and for a retryable rejection. */
const throwRetryable = new ApolloLink((operation, forward) => {
  if (!isRepeatable(operation)) return forward(operation);
  return forward(operation).pipe(
    timeout({ first: TIMEOUT_MS }),
    tap((result) => {
      if (result.errors?.some(({ extensions }) => extensions?.retryable)) {
        throw new CombinedGraphQLErrors(result);
      }
    }),
  );
});

function askedDelayMs(error: unknown): number {
  if (ServerError.is(error)) return Number(error.response.headers.get("Retry-After")) * 1000;
  return CombinedGraphQLErrors.is(error) ? Number(error.errors[0]?.extensions?.retryAfterMs) : 0;
}

const retry = new RetryLink({
  attempts(attempt, operation, error) {
    const hopeless = ServerError.is(error) && error.statusCode < 500 && error.statusCode !== 429;
    return isRepeatable(operation) && !hopeless && attempt < MAX_ATTEMPTS;
  },
  delay(attempt, _operation, error) {
    const backoffMs = FIRST_DELAY_MS * 2 ** (attempt - 1) * (0.5 + Math.random());
    return Math.max(askedDelayMs(error) || 0, backoffMs);
  },
});

/** `transport` is your HttpLink. */
export function createClient(transport: ApolloLink): ApolloClient {
  return new ApolloClient({
    link: ApolloLink.from([retry, throwRetryable, transport]),
    cache: new InMemoryCache(),
  });
}
