// Replays in a code-first Nest app, where Nest has written a resolver for every field.
import "reflect-metadata";
import { join } from "node:path";
import { ApolloDriver } from "@nestjs/apollo";
import { Module } from "@nestjs/common";
import { NestFactory } from "@nestjs/core";
import { Field, GraphQLModule, Mutation, ObjectType, Query, ResolveField, Resolver } from "@nestjs/graphql";
import { FastifyAdapter } from "@nestjs/platform-fastify";
import { expect, onTestFinished, test } from "vitest";
import { graphql } from "../../support/client.js";
import { LOOPBACK } from "../../support/ports.js";
import { projectWithInstalledCore } from "./installed-core.js";

const project = projectWithInstalledCore({
  "entry.js": 'export * from "@graphql-dedupe/core"; export * from "@graphql-dedupe/core/nestjs";',
});
const { Dedupe, DedupeModule, memoryStore } = await import(join(project, "entry.js"));

const nullable = true;

@ObjectType({ isAbstract: true })
class Row {
  @Field(() => String, { nullable })
  createdBy: string;
}

@ObjectType()
class Locker extends Row {
  @Field(() => String, { nullable })
  note: string;
  @Field(() => String, { name: "code" })
  pin: string;
  @Field(() => String, { defaultValue: "small" })
  size: string;
  @Field(() => String, { nullable })
  owner: string;
}

@Resolver(() => Locker)
class Lockers {
  @Query(() => Boolean)
  ok() {
    return true;
  }
  @Mutation(() => Locker)
  @Dedupe({ onDuplicate: "REPLAY" })
  rent() {
    return { pin: "1234" };
  }
  @ResolveField(() => String)
  owner() {
    return "ada";
  }
}

test("a repeat gets no null for a property that was not loaded, and all that Nest can resolve", async () => {
  const dedupe = DedupeModule.forRoot({ store: memoryStore(), caller: () => "ada" });
  @Module({
    imports: [GraphQLModule.forRoot({ driver: ApolloDriver, autoSchemaFile: true }), dedupe],
    providers: [Lockers],
  })
  class App {}
  const app = await NestFactory.create(App, new FastifyAdapter(), { logger: false, abortOnError: false });
  onTestFinished(() => app.close());
  await app.listen(0, LOOPBACK);
  async function rent(selection: string) {
    const { data, errors } = await graphql(
      `${await app.getUrl()}/graphql`,
      `mutation { rent { ${selection} } }`,
    );
    return errors?.[0].extensions.code ?? data.rent;
  }

  await rent("__typename");
  expect([await rent("note"), await rent("createdBy")]).toEqual(["DUPLICATE", "DUPLICATE"]);
  expect(await rent("code size owner")).toEqual({ code: "1234", size: "small", owner: "ada" });
});
