// Puts the shop together. PostgreSQL is both the store and the ledger, so nothing else has to run.
import "reflect-metadata";
import { DedupeModule } from "@graphql-dedupe/core/nestjs";
import { postgresStore } from "@graphql-dedupe/core/sql";
import { ApolloDriver } from "@nestjs/apollo";
import { type DynamicModule, type INestApplication, Module } from "@nestjs/common";
import { NestFactory } from "@nestjs/core";
import { GraphQLModule } from "@nestjs/graphql";
import { FastifyAdapter } from "@nestjs/platform-fastify";
import { Config } from "./config.js";
import { Database } from "./database.js";
import { Invoices } from "./invoices.js";
import { type Context, customerOf } from "./owns-invoice.guard.js";
import { PaymentsResolver } from "./payments.resolver.js";
import { PaymentsService } from "./payments.service.js";
import { WebhookController } from "./webhook.controller.js";

@Module({
  imports: [
    GraphQLModule.forRoot({ driver: ApolloDriver, autoSchemaFile: true }),
    DedupeModule.forRootAsync<Context>({
      inject: [Database],
      useFactory: ({ pool, ledger }: Database) => ({
        store: postgresStore(pool),
        ledger,
        caller: customerOf,
      }),
    }),
  ],
  providers: [Database, Invoices, PaymentsService, PaymentsResolver],
  controllers: [WebhookController],
})
class AppModule {}

export function createApp(config: Config): Promise<INestApplication> {
  const root: DynamicModule = {
    module: AppModule,
    providers: [{ provide: Config, useValue: config }],
    // For DedupeModule's factory.
    global: true,
    exports: [Database],
  };
  // The webhook's signature covers the exact bytes of its body.
  return NestFactory.create(root, new FastifyAdapter(), {
    rawBody: true,
    logger: ["warn", "error", "fatal"],
  });
}
