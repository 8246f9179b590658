export { createDedupe } from "./create-dedupe.js";
export type { DedupeEvent } from "./events.js";
export { claimOf } from "./graphql/claim.js";
export { looseText } from "./identity/encoding.js";
export { memoryStore } from "./stores/memory.js";
export type { Claim, Dedupe, DedupeOptions, KeyStatus } from "./types.js";
