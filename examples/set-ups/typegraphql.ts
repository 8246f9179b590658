// @Authorized runs before all middlewares. If you authorise in one of your own, list it before the guard.
import "reflect-metadata";
import { createDedupe } from "@graphql-dedupe/core";
import { Min } from "class-validator";
import type { GraphQLResolveInfo } from "graphql";
import {
  Arg,
  Authorized,
  buildSchemaSync,
  Directive,
  Field,
  ID,
  Info,
  InputType,
  Int,
  Mutation,
  ObjectType,
  Query,
  Resolver,
} from "type-graphql";
import { type Context, options, saveOrder } from "./orders.js";

@ObjectType("Order")
class OrderType {
  @Field(() => ID) id!: number;
  @Field() label!: string;
}

@InputType()
class OrderInput {
  @Field() reference!: string;
  @Field(() => Int) @Min(1) quantity!: number;
}

@Resolver()
class OrderResolver {
  @Query(() => Boolean)
  ok() {
    return true;
  }

  @Authorized()
  @Mutation(() => OrderType, { nullable: true })
  @Directive('@dedupe(keys: ["reference"], onDuplicate: REPLAY)')
  createOrder(@Arg("input") input: OrderInput, @Info() info: GraphQLResolveInfo) {
    return saveOrder(input, info);
  }
}

export const dedupe = createDedupe(options);
export const schema = buildSchemaSync({
  resolvers: [OrderResolver],
  validate: true,
  authChecker: ({ context }: { context: Context }) => context.user?.mayOrder === true,
  globalMiddlewares: [
    async ({ root, args, context, info }, next) => dedupe.middleware(next, root, args, context, info),
  ],
});
dedupe.check(schema);
