import { type ApplicationConfig, type ModuleRef, Reflector } from "@nestjs/core";
import { GraphQLSchemaHost } from "@nestjs/graphql";
import type { GraphQLResolveInfo, GraphQLSchema } from "graphql";
import type { Observable } from "rxjs";
import { usesOn } from "../schema/directive.js";
import { enteredGuard, wasGuarded } from "../schema/marks.js";
import { type CallHandler, dedupeOf, type ExecutionContext, fieldOf } from "./interceptor.js";

/** What `@UseInterceptors` has put on a method. */
export function interceptorsOf(method: object): object[] {
  return new Reflector().get<object[]>("__interceptors__", method) ?? [];
}

/**
 * The interceptor that `@Dedupe` puts on its method. Nest constructs it, so unlike `DedupeInterceptor`
 * it can reach the schema at start. It also stops a call that nothing guards.
 */
export class SetupCheck {
  readonly #config: ApplicationConfig;
  readonly #modules: ModuleRef;

  constructor(config: ApplicationConfig, modules: ModuleRef) {
    this.#config = config;
    this.#modules = modules;
  }

  onApplicationBootstrap(): void {
    for (const interceptor of this.#config.getGlobalInterceptors()) {
      for (const schema of this.#schemas()) dedupeOf(interceptor)?.check(schema);
    }
  }

  intercept(execution: ExecutionContext, next: CallHandler): Observable<unknown> {
    const info = execution.getArgs()[3] as GraphQLResolveInfo;
    const name = `${info.parentType.name}.${info.fieldName}`;
    const field = fieldOf(info);
    if (enteredGuard(info, name) || wasGuarded(field)) return next.handle();
    if (usesOn(field).length === 0) {
      throw new Error(
        `${name} is not guarded: its @Dedupe is not in the served schema. In a schema-first app, write @dedupe in the SDL instead.`,
      );
    }
    // A DedupeInterceptor on the method itself may come after this one.
    if (interceptorsOf(execution.getHandler()).some(dedupeOf)) return next.handle();
    throw new Error(
      `${name} has @Dedupe, but nothing guards it. Add the provider { provide: APP_INTERCEPTOR, useValue: DedupeInterceptor(dedupe) }.`,
    );
  }

  #schemas(): GraphQLSchema[] {
    try {
      return this.#modules.get(GraphQLSchemaHost, { strict: false, each: true }).map(({ schema }) => schema);
    } catch {
      // Nest throws if there is no schema, as in a testing module. A field's first call still runs the checks.
      return [];
    }
  }
}
