// Code-first Nest writes a resolver for every `@Field`, so its schema does not show which fields only read a property.
import { type PropertyMetadata, TypeMetadataStorage } from "@nestjs/graphql";
import { isObjectType } from "graphql";
import { NEST_PROPERTIES } from "../hosts/nestjs.js";
import type { Endpoint, Method } from "./application.js";

/** With those that the class inherits. Its own come last. */
function propertiesOf(target: object | null): PropertyMetadata[] {
  if (!target) return [];
  const own = TypeMetadataStorage.getObjectTypeMetadataByTarget(target)?.properties ?? [];
  return [...propertiesOf(Object.getPrototypeOf(target)), ...own];
}

/** Notes the fields of an endpoint that have no method, default value or middleware of their own. */
export function noteProperties({ schema, resolvers }: Endpoint, methods: readonly Method[]): void {
  const resolved = new Set(methods.map(({ resolves }) => resolves && `${resolves.type}.${resolves.field}`));
  for (const { name, target } of TypeMetadataStorage.getObjectTypesMetadata()) {
    const type = schema?.getType(name);
    if (!isObjectType(type)) continue;
    const hasResolver = (field: string): boolean =>
      [type, ...type.getInterfaces()].some(
        (owner) =>
          resolved.has(`${owner.name}.${field}`) || resolvers.some((map) => map?.[owner.name]?.[field]),
      );
    for (const property of propertiesOf(target)) {
      const { schemaName, methodName, middleware, options } = property;
      const field = type.getFields()[schemaName];
      if (!field) continue;
      if (methodName || middleware?.length || options?.defaultValue !== undefined || hasResolver(schemaName))
        NEST_PROPERTIES.delete(field);
      else NEST_PROPERTIES.set(field, property.name);
    }
  }
}
