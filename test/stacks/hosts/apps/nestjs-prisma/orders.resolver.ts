import { Inject } from "@nestjs/common";
import { Args, Int, Mutation, Query, Resolver } from "@nestjs/graphql";
import { CheckoutService } from "./checkout.service.js";
import { flags } from "./flags.js";

@Resolver()
export class OrdersResolver {
  constructor(@Inject(CheckoutService) private readonly checkout: CheckoutService) {}

  @Query(() => String, { nullable: true })
  flag(@Args("name") name: string) {
    return flags.get(name);
  }

  @Mutation(() => String)
  setFlag(@Args("name") name: string, @Args("value") value: string) {
    flags.set(name, value as never);
    return value;
  }

  @Mutation(() => Int)
  createOrder(@Args("sku") sku: string) {
    return this.checkout.place(sku);
  }
}
