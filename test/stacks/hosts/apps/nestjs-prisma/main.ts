import "reflect-metadata";
import { NestFactory } from "@nestjs/core";
import { FastifyAdapter } from "@nestjs/platform-fastify";
import { AppModule } from "./app.module.js";

const app = await NestFactory.create(AppModule, new FastifyAdapter(), { logger: ["error"] });
await app.listen(0, "127.0.0.1");
console.log(`Listening on ${await app.getUrl()}/graphql`);
