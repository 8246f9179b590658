// NestJS with a `dedupe` of your own making, in place of DedupeModule. The interceptor runs after Nest's guards.
import { createDedupe } from "@graphql-dedupe/core";
import { Dedupe, DedupeInterceptor } from "@graphql-dedupe/core/nestjs";
import { ApolloDriver } from "@nestjs/apollo";
import { type CanActivate, type ExecutionContext, Module, UseGuards, ValidationPipe } from "@nestjs/common";
import { APP_INTERCEPTOR, APP_PIPE } from "@nestjs/core";
import {
  Args,
  Field,
  GqlExecutionContext,
  GraphQLModule,
  ID,
  Info,
  InputType,
  Int,
  Mutation,
  ObjectType,
  Query,
  Resolver,
} from "@nestjs/graphql";
import { Min } from "class-validator";
import type { GraphQLResolveInfo } from "graphql";
import { options, saveOrder } from "./orders.js";
import { userOf } from "./users.js";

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

class MayOrder implements CanActivate {
  async canActivate(execution: ExecutionContext) {
    const context = GqlExecutionContext.create(execution).getContext();
    context.user = await userOf(context.req.headers.authorization);
    return context.user?.mayOrder === true;
  }
}

@Resolver()
class OrderResolver {
  @Query(() => Boolean)
  ok() {
    return true;
  }

  @Mutation(() => OrderType, { nullable: true })
  @UseGuards(MayOrder)
  @Dedupe({ keys: ["reference"], onDuplicate: "REPLAY" })
  createOrder(@Args("input") input: OrderInput, @Info() info: GraphQLResolveInfo) {
    return saveOrder(input, info);
  }
}

export const dedupe = createDedupe(options);

@Module({
  imports: [GraphQLModule.forRoot({ driver: ApolloDriver, autoSchemaFile: true })],
  providers: [
    OrderResolver,
    { provide: APP_INTERCEPTOR, useValue: DedupeInterceptor(dedupe) },
    { provide: APP_PIPE, useValue: new ValidationPipe() },
  ],
})
export class AppModule {}
