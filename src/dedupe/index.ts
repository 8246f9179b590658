export { claimOf } from "./claim.js";
export { createDedupe } from "./create-dedupe.js";
export type { DedupeEvent } from "./events.js";
export { looseText } from "./identity/encoding.js";
export { memoryStore } from "./stores/memory.js";
export type { Claim, Dedupe, DedupeOptions, KeyStatus } from "./types.js";
