// What the manual's plugin takes for granted.
import { memoryStore } from "@graphql-dedupe/core";

export const store = memoryStore();
