// Apollo Client, set up to retry safely. This is the file to copy.
import { ApolloClient, ApolloLink, CombinedGraphQLErrors, InMemoryCache, ServerError } from "@apollo/client";
import { RetryLink } from "@apollo/client/link/retry";
import { tap } from "rxjs";

const MAX_ATTEMPTS = 6;
const FIRST_DELAY_MS = 250;

/** RetryLink sees only thrown errors, and a rejection arrives as an ordinary response. */
const throwRetryable = new ApolloLink((operation, forward) =>
  forward(operation).pipe(
    tap((result) => {
      if (result.errors?.some(({ extensions }) => extensions?.retryable)) {
        throw new CombinedGraphQLErrors(result);
      }
    }),
  ),
);

const retry = new RetryLink({
  attempts(attempt, operation, error) {
    // A mutation without a key may have been carried out, so it is never sent again.
    const repeatable = operation.operationType === "query" || Boolean(operation.variables.idempotencyKey);
    const hopeless = ServerError.is(error) && error.statusCode < 500;
    return repeatable && !hopeless && attempt < MAX_ATTEMPTS;
  },
  delay(attempt, _operation, error) {
    const askedMs = CombinedGraphQLErrors.is(error) ? error.errors[0]?.extensions?.retryAfterMs : 0;
    const backoffMs = FIRST_DELAY_MS * 2 ** (attempt - 1) * (0.5 + Math.random());
    return Math.max(Number(askedMs ?? 0), backoffMs);
  },
});

/** `transport` is your HttpLink. */
export function createClient(transport: ApolloLink): ApolloClient {
  return new ApolloClient({
    link: ApolloLink.from([retry, throwRetryable, transport]),
    cache: new InMemoryCache(),
  });
}
