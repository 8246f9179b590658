import { Dependencies } from "@nestjs/common";
import { ApplicationConfig, ModulesContainer } from "@nestjs/core";
import { type GraphQLResolveInfo, isObjectType } from "graphql";
import type { Observable } from "rxjs";
import { usesOn } from "../schema/directive.js";
import { enteredGuard, wasGuarded } from "../schema/marks.js";
import { type Endpoint, endpointsOf, interceptorsOf, type Method, methodsOf } from "./application.js";
import { bypassIn, FIELD_RESOLVER } from "./bypasses.js";
import type { CallHandler, ExecutionContext } from "./execution.js";
import { dedupeOf, fieldOf } from "./interceptor.js";
import { watchMethods } from "./method-watch.js";
import { noteProperties } from "./properties.js";
import { protectorOf } from "./protector.js";

/** Nest makes a `SetupCheck` for each module that uses it, and one of them is enough. */
const firstOfApp = new WeakMap<ApplicationConfig, SetupCheck>();

/** Why `@Dedupe` on this method would guard nothing, if so. */
function whyUseless({ resolves }: Method, endpoints: readonly Endpoint[]): string | undefined {
  if (!resolves)
    return "is not a GraphQL resolver. Put @Dedupe on a @Mutation. In a REST route, a job or a service, call dedupe.run.";
  const { type, field, isRoot } = resolves;
  const isGuarded = ({ schema, interceptsFields }: Endpoint): boolean => {
    const parent = schema?.getType(type);
    const definition = isObjectType(parent) && parent.getFields()[field];
    return interceptsFields || !definition || wasGuarded(definition);
  };
  return isRoot || endpoints.every(isGuarded) ? undefined : FIELD_RESOLVER;
}

/**
 * The interceptor that `@Dedupe` puts on its method, and a provider of `DedupeModule`. Nest constructs it, so
 * unlike `DedupeInterceptor` it can check the application at start. It also stops a call that nothing guards.
 */
export class SetupCheck {
  readonly #config: ApplicationConfig;
  readonly #modules: ModulesContainer;
  #hasChecked = false;

  constructor(config: ApplicationConfig, modules: ModulesContainer) {
    this.#config = config;
    this.#modules = modules;
    if (firstOfApp.has(config)) return;
    firstOfApp.set(config, this);
    watchMethods(methodsOf(modules));
  }

  /** Again, for the resolvers that a factory has made since. */
  onModuleInit(): void {
    if (firstOfApp.get(this.#config) === this) watchMethods(methodsOf(this.#modules));
  }

  onApplicationBootstrap(): void {
    (firstOfApp.get(this.#config) ?? this).#check();
  }

  /** Checks ahead of this provider's turn, for a hook that comes before it and needs the fields. */
  checkIfBuilt(): void {
    const endpoints = endpointsOf(this.#modules);
    if (endpoints.length > 0 && endpoints.every(({ schema }) => schema)) this.onApplicationBootstrap();
  }

  #check(): void {
    if (this.#hasChecked) return;
    const methods = methodsOf(this.#modules);
    const endpoints = endpointsOf(this.#modules);
    const mistakes = methods.flatMap((method) => {
      const cause = method.interceptors.includes(SetupCheck) && whyUseless(method, endpoints);
      return cause ? `${method.name} has @Dedupe, but ${cause}` : [];
    });
    if (mistakes.length > 0) throw new Error([...new Set(mistakes)].join("\n"));

    // A testing module or a worker may serve no GraphQL at all.
    if (endpoints.length > 0) {
      for (const endpoint of endpoints) noteProperties(endpoint, methods);
      const schemas = endpoints.flatMap(({ schema }) => schema ?? []);
      for (const dedupe of this.#config.getGlobalInterceptors().flatMap((one) => dedupeOf(one) ?? [])) {
        const protector = protectorOf(dedupe);
        if (protector) protector.check(schemas, bypassIn(methods, endpoints));
        else for (const schema of schemas) dedupe.check(schema);
      }
    }
    this.#hasChecked = true;
  }

  intercept(execution: ExecutionContext, next: CallHandler): Observable<unknown> {
    const info = execution.getArgs()[3] as GraphQLResolveInfo;
    const name = `${info.parentType.name}.${info.fieldName}`;
    const field = fieldOf(info);
    if (enteredGuard(info, name) || wasGuarded(field)) return next.handle();
    if (usesOn(field).length === 0) {
      throw new Error(
        `${name} is not guarded: its @Dedupe is not in the served schema. In a schema-first app, write @dedupe in the SDL instead. NestJS 10 and 11 drop it from a field that also has @Field, so name that in the rules option instead.`,
      );
    }
    // A DedupeInterceptor on the method itself may come after this one.
    if (interceptorsOf(execution.getHandler()).some(dedupeOf)) return next.handle();
    throw new Error(
      `${name} has @Dedupe, but nothing guards it. Import DedupeModule, or add the provider { provide: APP_INTERCEPTOR, useValue: DedupeInterceptor(dedupe) }.`,
    );
  }
}

/** `SetupCheck`, with its dependencies declared. */
export function injectableSetupCheck(): typeof SetupCheck {
  Dependencies(ApplicationConfig, ModulesContainer)(SetupCheck);
  return SetupCheck;
}
