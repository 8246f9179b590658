import { type GraphQLResolveInfo, getArgumentValues } from "graphql";
import { defer, type Observable } from "rxjs";
import { hasMethods } from "../options.js";
import { isRejection } from "../rejections.js";
import { usesOn } from "../schema/directive.js";
import type { Field } from "../schema/paths.js";
import type { Dedupe } from "../types.js";
import { guessedBypass } from "./bypasses.js";
import type { CallHandler, ExecutionContext } from "./execution.js";
import { Chain } from "./method-watch.js";
import { protectorOf } from "./protector.js";

/** A `NestInterceptor`. */
export interface Interceptor {
  intercept(execution: ExecutionContext, next: CallHandler): Observable<unknown>;
}

/** A registered symbol, so that the decorator also recognises the interceptor of another copy of this library. */
const DEDUPE = Symbol.for("graphql-dedupe.interceptor");

/** The rejections that an interceptor has thrown, as opposed to those of `dedupe.run` in a REST route or a job. */
export const fieldRejections: WeakSet<object> = new WeakSet();

/** The `dedupe` behind an interceptor, if `DedupeInterceptor` made it. */
export function dedupeOf(interceptor: object): Dedupe | undefined {
  return (interceptor as { [DEDUPE]?: () => Dedupe })[DEDUPE]?.();
}

export function fieldOf(info: GraphQLResolveInfo): Field {
  return info.parentType.getFields()[info.fieldName] as Field;
}

/**
 * The arguments under their names in the schema. Nest renames those declared with `@Field({ name })`
 * before any interceptor runs, and a key would find nothing at its path.
 */
function argumentsAsSent(info: GraphQLResolveInfo): Record<string, unknown> {
  const [node] = info.fieldNodes;
  return node ? getArgumentValues(fieldOf(info), node, info.variableValues) : {};
}

/** Guards the fields that have `@Dedupe`, `@dedupe` or a rule. Nest runs it after its guards, and before its pipes. */
export function DedupeInterceptor(dedupe: Dedupe): Interceptor {
  if (!hasMethods(dedupe, "middleware"))
    throw new TypeError("DedupeInterceptor takes the object that createDedupe returns.");
  const protector = protectorOf(dedupe);
  protector?.useHost(guessedBypass);

  function intercept(execution: ExecutionContext, next: CallHandler): Observable<unknown> {
    const [source, , context, info] = execution.getArgs() as [unknown, unknown, unknown, GraphQLResolveInfo?];
    // A global interceptor also gets REST calls, and Federation's reference resolvers, which have no fourth argument.
    if (execution.getType() !== "graphql" || !info?.parentType) return next.handle();
    if (!protector?.guards(info) && usesOn(fieldOf(info)).length === 0) return next.handle();
    return defer(async () => {
      const chain = new Chain(execution, info, next);
      try {
        const guarded = dedupe.middleware(() => chain.run(), source, argumentsAsSent(info), context, info);
        return await Promise.race([chain.earlyAnswer, guarded]);
      } catch (error) {
        if (isRejection(error)) fieldRejections.add(error);
        throw error;
      }
    });
  }
  return Object.assign({ intercept }, { [DEDUPE]: () => dedupe });
}
