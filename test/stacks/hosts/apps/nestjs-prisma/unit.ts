// A service's unit test, as it was before the library came.
import "reflect-metadata";
import { Module } from "@nestjs/common";
import { NestFactory } from "@nestjs/core";
import { ClsPluginTransactional, NoOpTransactionalAdapter } from "@nestjs-cls/transactional";
import { ClsModule } from "nestjs-cls";
import { CheckoutService } from "./checkout.service.js";
import { OrdersService } from "./orders.service.js";

const adapter = new NoOpTransactionalAdapter({ tx: {}, disableWarning: true });

@Module({
  imports: [ClsModule.forRoot({ plugins: [new ClsPluginTransactional({ adapter })] })],
  providers: [CheckoutService, { provide: OrdersService, useValue: { create: (sku: string) => `<${sku}>` } }],
})
class Testing {}

const context = await NestFactory.createApplicationContext(Testing, { logger: false });
console.log(await context.get(CheckoutService).place(" tea "));
