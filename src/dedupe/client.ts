// The entry /client: a `fetch` that gives each intended write one idempotency key, and retries it safely.
// It runs in browsers, so it imports only from client/, and uses nothing that a page on plain HTTP lacks.
export { type IdempotentFetch, idempotentFetch } from "./client/idempotent-fetch.js";
export type { IdempotentFetchOptions } from "./client/options.js";
