// What Nest gives an interceptor, by its shape, since no exported type may refer to Nest.
import type { Observable } from "rxjs";

/** Nest's `ExecutionContext`, as far as it is used here. */
export interface ExecutionContext {
  getType(): string;
  getArgs(): unknown[];
  getHandler(): object;
}

/** Nest's `CallHandler`. */
export interface CallHandler {
  handle(): Observable<unknown>;
}
