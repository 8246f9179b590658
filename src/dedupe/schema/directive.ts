/** The directive's definition. A test keeps the shipped directive.graphql equal to it. */
export const typeDefs: string = `"Stops duplicate calls to a mutation before they reach its resolver."
directive @dedupe(
  """
  Each entry is one key: argument paths joined by commas, such as "name,age", "address.zip" or
  "showId,seatIds[]". A call takes all of its keys or none. Omitted: the request itself is the key.
  Empty: one key for the whole field. "from as account" names a value, so that it meets the other
  values of that name.
  """
  keys: [String!]
  "How long a success keeps blocking, in milliseconds. 0 blocks only while the resolver runs."
  ttlMs: Int! = 30000
  "In place of ttlMs: a success blocks until its keys are forgotten."
  permanent: Boolean! = false
  "What a repeat of the same request gets."
  onDuplicate: DedupeAction! = REJECT
  "How long a call queues behind a running one. Default: 5000 for a call that can be replayed, else 0."
  waitMs: Int
  "Path of the argument that may carry the client's idempotency key."
  idempotencyKey: String
  "Whose calls can collide. Default: GLOBAL with keys, else CALLER."
  scope: DedupeScope
  "How the strings in keys are compared."
  match: DedupeMatch! = EXACT
  "Fields that name the same group share their equal keys."
  group: String
  "What a call gets when the lock store cannot answer."
  onOutage: DedupeOutage! = REJECT
  "Replaces the text of a duplicate's rejection."
  message: String
  "Paths that are no part of the request, such as a captcha or an upload. A retry may differ in them."
  ignore: [String!]
) on FIELD_DEFINITION

"What a repeat of the same request gets."
enum DedupeAction {
  "A DUPLICATE error."
  REJECT
  "The first call's result."
  REPLAY
}

"Whose calls can collide."
enum DedupeScope {
  "Those of all callers."
  GLOBAL
  "Only those of one caller."
  CALLER
}

"How the strings in keys are compared."
enum DedupeMatch {
  "Character by character."
  EXACT
  "Ignoring letter case, extra white space and Unicode compatibility forms."
  LOOSE
}

"What a call gets when the lock store cannot answer."
enum DedupeOutage {
  "A retryable DEDUPE_UNAVAILABLE error."
  REJECT
  "The resolver runs. Safe only with a unique index or the ledger behind it."
  PROCEED
}
`;
