// What a started Nest application serves, read from its modules and from its decorators' metadata.
import { MetadataScanner, type ModulesContainer, Reflector } from "@nestjs/core";
import { GraphQLSchemaHost } from "@nestjs/graphql";
import type { GraphQLSchema } from "graphql";

type ResolverMap = Readonly<Record<string, Readonly<Record<string, unknown>> | undefined>>;

/** One `GraphQLModule`. */
export interface Endpoint {
  /** A gateway has none. */
  readonly schema: GraphQLSchema | undefined;
  /** Whether interceptors run on `@ResolveField` methods. */
  readonly interceptsFields: boolean;
  /** The `resolvers` option, which takes the place of the classes' methods. */
  readonly resolvers: readonly (ResolverMap | undefined)[];
}

/** A method of a provider or a controller. */
export interface Method {
  /** "OrdersResolver.createOrder". */
  readonly name: string;
  readonly handler: object;
  readonly interceptors: readonly object[];
  readonly resolves: { readonly type: string; readonly field: string; readonly isRoot: boolean } | undefined;
}

const metadata = <T>(key: string, target: object): T | undefined => new Reflector().get<T>(key, target);

/** What `@UseInterceptors` has put on a method. */
export function interceptorsOf(method: object): object[] {
  return metadata<object[]>("__interceptors__", method) ?? [];
}

function fieldResolvedBy(owner: object, method: object, name: string): Method["resolves"] {
  const type = metadata<string>("graphql:resolver_type", method) ?? metadata("graphql:resolver_type", owner);
  if (type === undefined) return undefined;
  const isRoot = ["Query", "Mutation", "Subscription"].includes(type);
  if (!isRoot && !metadata("graphql:resolve_property", method)) return undefined;
  return { type, field: metadata<string>("graphql:resolver_name", method) || name, isRoot };
}

export function methodsOf(modules: ModulesContainer): Method[] {
  const prototypes = [...modules.values()]
    .flatMap(({ providers, controllers }) => [...providers.values(), ...controllers.values()])
    .flatMap(
      ({ instance }) => (instance && typeof instance === "object" && Object.getPrototypeOf(instance)) || [],
    );
  const scanner = new MetadataScanner();
  return [...new Set(prototypes)].flatMap((prototype) =>
    scanner.getAllMethodNames(prototype).map((name) => ({
      name: `${prototype.constructor?.name}.${name}`,
      handler: prototype[name],
      interceptors: interceptorsOf(prototype[name]),
      resolves: fieldResolvedBy(prototype.constructor ?? prototype, prototype[name], name),
    })),
  );
}

function schemaOf(host: GraphQLSchemaHost): GraphQLSchema | undefined {
  try {
    return host.schema;
  } catch {
    // The getter throws if the driver has made no schema.
    return undefined;
  }
}

export function endpointsOf(modules: ModulesContainer): Endpoint[] {
  return [...modules.values()].flatMap(({ providers }) => {
    const host = providers.get(GraphQLSchemaHost)?.instance as GraphQLSchemaHost | undefined;
    if (!host) return [];
    const { fieldResolverEnhancers = [], resolvers } = (providers.get("GqlModuleOptions")?.instance ??
      {}) as {
      fieldResolverEnhancers?: string[];
      resolvers?: ResolverMap | ResolverMap[];
    };
    return {
      schema: schemaOf(host),
      interceptsFields: fieldResolverEnhancers.includes("interceptors"),
      resolvers: [resolvers].flat(),
    };
  });
}
