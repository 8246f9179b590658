import { type LevelWithSilent, type Logger, pino } from "pino";

export type { Logger };

/** The innermost error. Drizzle's wrapper around it quotes the query's parameters. */
export function rootCause(error: unknown): NodeJS.ErrnoException {
  if (!(error instanceof Error)) return new Error(String(error));
  const inner: unknown = error instanceof AggregateError ? error.errors[0] : error.cause;
  return inner instanceof Error ? rootCause(inner) : error;
}

export function reasonOf(error: unknown): string {
  return rootCause(error).message;
}

/** Logs chosen members only: drivers attach row values to their errors, and ioredis the password it sent. */
function describeError(error: unknown): object {
  const { name, code, message, stack } = rootCause(error);
  return { type: name, code, message, stack };
}

export function createLogger(level: LevelWithSilent): Logger {
  return pino({ level, serializers: { err: describeError } });
}
