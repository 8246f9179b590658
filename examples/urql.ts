// urql, set up to retry safely: the equivalent of checkout/client.ts.
import { Client, type CombinedError, cacheExchange, fetchExchange, type Operation } from "@urql/core";
import { retryExchange } from "@urql/exchange-retry";

function shouldRetry(error: CombinedError, operation: Operation): boolean {
  // A mutation without a key may have been carried out, so it is never sent again.
  if (operation.kind === "mutation" && !operation.variables?.idempotencyKey) return false;
  if (error.networkError) return !(error.response?.status >= 400 && error.response.status < 500);
  return error.graphQLErrors.some(({ extensions }) => extensions.retryable);
}

export function createClient(url: string): Client {
  return new Client({
    url,
    // Apollo Server's CSRF prevention refuses the GET queries that urql sends by default.
    preferGetMethod: false,
    exchanges: [
      cacheExchange,
      // One second is the longest `retryAfterMs` that the library asks for.
      retryExchange({ initialDelayMs: 1000, maxNumberAttempts: 6, retryIf: shouldRetry }),
      fetchExchange,
    ],
  });
}
