// The parts of NestJS that this folder uses, described by shape so that building does not install NestJS.
// This file is not published, so no exported type may refer to it.

declare module "@nestjs/common" {
  export function Catch(...types: object[]): ClassDecorator;
  export function Dependencies(...tokens: unknown[]): ClassDecorator;
  export function UseInterceptors(...interceptors: object[]): MethodDecorator;
}

declare module "@nestjs/core" {
  export const APP_FILTER: string;
  export const APP_INTERCEPTOR: string;
  export class ApplicationConfig {
    getGlobalInterceptors(): object[];
  }
  export interface InstanceWrapper {
    readonly instance: unknown;
  }
  export class ModulesContainer extends Map<
    string,
    Record<"providers" | "controllers", ReadonlyMap<unknown, InstanceWrapper>>
  > {}
  export class MetadataScanner {
    getAllMethodNames(prototype: object | null): string[];
  }
  export class Reflector {
    get<T>(key: string, target: object): T | undefined;
  }
}

declare module "@nestjs/graphql" {
  export function Extensions(value: Record<string, unknown>): MethodDecorator;
  export interface PropertyMetadata {
    readonly name: string;
    readonly schemaName: string;
    readonly methodName?: string;
    readonly middleware?: readonly unknown[];
    readonly options?: { readonly defaultValue?: unknown };
  }
  export const TypeMetadataStorage: {
    getObjectTypesMetadata(): { name: string; target: object }[];
    getObjectTypeMetadataByTarget(target: object): { properties?: PropertyMetadata[] } | undefined;
  };
  export class GraphQLSchemaHost {
    readonly schema: import("graphql").GraphQLSchema;
  }
}
