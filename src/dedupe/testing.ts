export { assertWritesOnce } from "./testing/assert-writes-once.js";
