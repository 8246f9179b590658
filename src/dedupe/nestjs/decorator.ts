import { Dependencies, UseInterceptors } from "@nestjs/common";
import { ApplicationConfig, ModuleRef } from "@nestjs/core";
import { Extensions } from "@nestjs/graphql";
import type { Declaration } from "../schema/directive.js";
import { interceptorsOf, SetupCheck } from "./setup-check.js";

/** `@dedupe` for a code-first `@Mutation`. It takes the directive's arguments, and needs `DedupeInterceptor`. */
export function Dedupe(args: Partial<Declaration> = {}): MethodDecorator {
  return (target, method, descriptor) => {
    // Nest would merge the two extensions, and keep only one of them.
    if (interceptorsOf(descriptor.value as object).includes(SetupCheck)) {
      throw new Error(
        `${target.constructor.name}.${String(method)}: @Dedupe is given more than once. List all keys in one.`,
      );
    }
    // Not under `directives`: Nest would print it into a subgraph's SDL, which has no definition of it.
    Extensions({ graphqlDedupeDecorator: args })(target, method, descriptor);
    Dependencies(ApplicationConfig, ModuleRef)(SetupCheck);
    UseInterceptors(SetupCheck)(target, method, descriptor);
  };
}
