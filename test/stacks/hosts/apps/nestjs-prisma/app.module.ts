// An app that knows nothing of this library. The tests change it as the manual says.
import { ApolloDriver } from "@nestjs/apollo";
import { Module } from "@nestjs/common";
import { APP_GUARD } from "@nestjs/core";
import { GraphQLModule } from "@nestjs/graphql";
import { ClsPluginTransactional } from "@nestjs-cls/transactional";
import { TransactionalAdapterPrisma } from "@nestjs-cls/transactional-adapter-prisma";
import { ClsModule } from "nestjs-cls";
import { SignIn } from "./auth.js";
import { CheckoutService } from "./checkout.service.js";
import { OrdersRepository } from "./orders.repository.js";
import { OrdersResolver } from "./orders.resolver.js";
import { OrdersService } from "./orders.service.js";
import { prisma } from "./prisma.js";

@Module({ providers: [{ provide: "prisma", useValue: prisma }], exports: ["prisma"] })
class PrismaModule {}

const adapter = new TransactionalAdapterPrisma({ prismaInjectionToken: "prisma" });

@Module({
  imports: [
    GraphQLModule.forRoot({ driver: ApolloDriver, autoSchemaFile: true }),
    ClsModule.forRoot({ plugins: [new ClsPluginTransactional({ imports: [PrismaModule], adapter })] }),
  ],
  providers: [
    OrdersResolver,
    CheckoutService,
    OrdersService,
    OrdersRepository,
    { provide: APP_GUARD, useClass: SignIn },
  ],
})
export class AppModule {}
