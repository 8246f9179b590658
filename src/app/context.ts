import type { GraphQLFormattedError } from "graphql";
import type { Reservation } from "./memory-budget.js";
import type { RequestReads } from "./read-queue.js";

/** The caller of every request while `CALLER_HEADER` is unset. */
export const ONE_CALLER = "everyone";

/** What the resolvers of one request share. */
export interface Context {
  readonly caller: string | undefined;
  /** From the Idempotency-Key header. */
  readonly idempotencyKey: string | undefined;
  /** The response paths of the fields that were answered with an earlier call's result. */
  replayed?: (readonly (string | number)[])[];
  readonly bodyBytes: number;
  readonly reservation: Reservation;
  /** Every read that a query makes goes through this. */
  readonly reads: RequestReads;
  /** Memory that the answer may still use before the reservation has to grow. */
  spareBytes: number;
  /** The request's cost so far. */
  cost: number;
  /** The size of the users' own text in the answer so far. */
  textBytes: number;
  /** Set once the answer has outgrown a limit. It is sent in place of the answer, so resolvers stop reading. */
  refusal?: GraphQLFormattedError;
}
