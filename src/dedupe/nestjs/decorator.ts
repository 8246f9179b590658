import { UseInterceptors } from "@nestjs/common";
import { Extensions } from "@nestjs/graphql";
import type { Declaration } from "../schema/directive.js";
import { interceptorsOf } from "./application.js";
import { injectableSetupCheck, SetupCheck } from "./setup-check.js";

/** `@dedupe` for a code-first `@Mutation`. It takes the directive's arguments, and needs `DedupeModule` or `DedupeInterceptor`. */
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
    UseInterceptors(injectableSetupCheck())(target, method, descriptor);
  };
}
