/** The caller of every request while `CALLER_HEADER` is unset. */
export const ONE_CALLER = "everyone";

/** What the resolvers of one request share. */
export interface Context {
  readonly caller: string | undefined;
  /** The Idempotency-Key header. */
  readonly idempotencyKey: string | undefined;
  /** The response paths of the fields that were answered with an earlier call's result. */
  replayed?: (readonly (string | number)[])[];
  /** The request's cost so far. */
  cost: number;
}
