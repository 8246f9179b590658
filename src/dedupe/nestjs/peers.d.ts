// The parts of NestJS that this folder uses, described by shape so that building does not install NestJS.
// This file is not published, so no exported type may refer to it.

declare module "@nestjs/common" {
  export function Dependencies(...tokens: unknown[]): ClassDecorator;
  export function UseInterceptors(...interceptors: object[]): MethodDecorator;
}

declare module "@nestjs/core" {
  export class ApplicationConfig {
    getGlobalInterceptors(): object[];
  }
  export class ModuleRef {
    get<T>(type: new () => T, options: { strict: false; each: true }): T[];
  }
  export class Reflector {
    get<T>(key: string, target: object): T | undefined;
  }
}

declare module "@nestjs/graphql" {
  export function Extensions(value: Record<string, unknown>): MethodDecorator;
  export class GraphQLSchemaHost {
    readonly schema: import("graphql").GraphQLSchema;
  }
}
