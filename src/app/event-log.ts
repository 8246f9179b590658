import type { DedupeEvent } from "../dedupe/index.js";
import { type Logger, reasonOf } from "./log.js";

/** Logs the library's events that matter to an operator. No line holds an argument's value or a caller. */
export function logEvent(log: Logger, event: DedupeEvent): void {
  const { field } = event;
  switch (event.type) {
    case "rejected": {
      const { code, key, source, waitedMs } = event;
      log.info({ field, code, key, source, waitedMs: Math.round(waitedMs) }, "rejected");
      break;
    }
    case "observed":
      log.info({ field, would: event.would, code: event.code, key: event.key }, "observed");
      break;
    case "proceeded":
      log.warn({ field, reason: reasonOf(event.error) }, "proceeded without the store");
      break;
    case "leaseLost":
      log.warn({ field, reason: event.reason }, "lease lost");
      break;
    case "storeError":
      if (event.operation === "ledger")
        log.warn({ field, reason: reasonOf(event.error) }, "database unavailable");
      // Debug only: if the error makes a call fail or proceed without the store, that is logged too.
      else log.debug({ field, operation: event.operation, reason: reasonOf(event.error) }, "store error");
      break;
    case "replayed":
      log.debug({ field, source: event.source }, "replayed");
      break;
    case "warning":
      log.warn({ field, code: event.code }, event.message);
      break;
  }
}
