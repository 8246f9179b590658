import { Catch } from "@nestjs/common";
import { APP_FILTER, APP_INTERCEPTOR } from "@nestjs/core";
import { createDedupe } from "../create-dedupe.js";
import { checkOptions } from "../options.js";
import type { Dedupe, DedupeOptions } from "../types.js";
import { DedupeInterceptor, fieldRejections } from "./interceptor.js";
import { protectorOf } from "./protector.js";
import { injectableSetupCheck, SetupCheck } from "./setup-check.js";
import { Starting } from "./starting.js";

/** Inject this to get the module's `dedupe`, as `createDedupe` returns it. */
export abstract class DedupeService extends (Object as unknown as new () => Dedupe) {}

/** Nest's `DynamicModule`, as far as a user's code needs to see it. */
export interface DynamicModule {
  module: typeof DedupeModule;
  global: true;
}

export interface AsyncOptions<Context> {
  /** The modules that export what `inject` names. */
  imports?: readonly unknown[] | undefined;
  inject?: readonly unknown[] | undefined;
  useFactory(...injected: never[]): DedupeOptions<Context> | Promise<DedupeOptions<Context>>;
}

/** Nest logs every error that no filter takes. This one takes a field's rejections, and passes them on. */
class RejectionFilter {
  /** Nest picks a filter with `instanceof`. */
  static [Symbol.hasInstance](error: object): boolean {
    return fieldRejections.has(error);
  }

  catch(rejection: Error): never {
    throw rejection;
  }
}

/** Guards every schema of a Nest application. Import it once, in the root module. */
// biome-ignore lint/complexity/noStaticOnlyClass: Nest's modules are classes.
export class DedupeModule {
  /** Takes the options of `createDedupe`. */
  static forRoot<Context = unknown>(options: DedupeOptions<Context>): DynamicModule {
    return DedupeModule.forRootAsync({ useFactory: () => options });
  }

  /** For options that need other providers. */
  static forRootAsync<Context = unknown>(options: AsyncOptions<Context>): DynamicModule {
    checkOptions(
      "DedupeModule.forRootAsync",
      { ...options, useFactory: options?.useFactory ?? null },
      {
        imports: ["a list of modules", Array.isArray],
        inject: ["a list of providers", Array.isArray],
        useFactory: [
          "a function that returns the options of createDedupe",
          (value) => typeof value === "function",
        ],
      },
    );
    const { imports = [], inject = [], useFactory } = options;
    async function create(starting: Starting, ...injected: never[]): Promise<Dedupe> {
      const dedupe = createDedupe(await useFactory(...injected));
      // `SetupCheck` sees the whole application once it has started, so there is no need to guess before.
      protectorOf(dedupe)?.useHost(() => undefined);
      return starting.delay(dedupe);
    }
    Catch(RejectionFilter)(RejectionFilter);
    const providers = [
      { provide: Starting, inject: [SetupCheck], useFactory: (check: SetupCheck) => new Starting(check) },
      { provide: DedupeService, inject: [Starting, ...inject], useFactory: create },
      { provide: APP_INTERCEPTOR, inject: [DedupeService], useFactory: DedupeInterceptor },
      { provide: APP_FILTER, useClass: RejectionFilter },
      injectableSetupCheck(),
      {
        provide: "graphql-dedupe shutdown",
        inject: [DedupeService],
        // This hook comes before the one in which Nest's database modules close their connections.
        useFactory: (dedupe: Dedupe) => ({ beforeApplicationShutdown: () => dedupe.close() }),
      },
    ];
    return { module: DedupeModule, global: true, ...{ imports, providers, exports: [DedupeService] } };
  }
}
