export { createDedupe } from "./create-dedupe.js";
export type { DedupeEvent } from "./events.js";
export { claimOf } from "./guard/claim.js";
export { looseText } from "./identity/loose-text.js";
export { memoryStore } from "./stores/memory.js";
export type { Claim, Dedupe, DedupeOptions, KeyStatus } from "./types.js";
