// urql, set up to retry safely: the equivalent of checkout/client.ts.
import { Client, type CombinedError, cacheExchange, fetchExchange, type Operation } from "@urql/core";
import { retryExchange } from "@urql/exchange-retry";

const TIMEOUT_MS = 8000;

/** Ends a request that hangs, so that it can be retried. */
function fetchWithTimeout(url: RequestInfo | URL, init?: RequestInit): Promise<Response> {
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  return fetch(url, { ...init, signal: init?.signal ? AbortSignal.any([init.signal, timeout]) : timeout });
}

function shouldRetry(error: CombinedError, operation: Operation): boolean {
  // A mutation without a key may have been carried out, so it is never sent again.
  if (operation.kind === "mutation" && !operation.variables?.idempotencyKey) return false;
  const status = error.response?.status;
  if (status === 429) return true;
  if (error.networkError) return !(status >= 400 && status < 500);
  return error.graphQLErrors.some(({ extensions }) => extensions.retryable);
}

export function createClient(url: string): Client {
  return new Client({
    url,
    fetch: fetchWithTimeout,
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
