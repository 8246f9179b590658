import { Dedupe } from "@graphql-dedupe/core/nestjs";
import { UseGuards } from "@nestjs/common";
import { Args, ArgsType, Field, ID, Info, Int, Mutation, ObjectType, Query, Resolver } from "@nestjs/graphql";
import type { GraphQLResolveInfo } from "graphql";
import { Invoices } from "./invoices.js";
import { OwnsInvoice } from "./owns-invoice.guard.js";
import type { Payment } from "./payments.js";
import { PaymentsService } from "./payments.service.js";

@ObjectType("Payment")
class PaymentType implements Payment {
  @Field(() => ID, { nullable: true }) id?: number;
  @Field() status!: string;
  @Field(() => String, { nullable: true }) clientSecret?: string | null;
}

@ArgsType()
class PayArgs {
  @Field(() => ID) invoiceId!: string;
  /** A token from Stripe.js. */
  @Field() card!: string;
  /** Made by the page, once for each payment form. */
  @Field() key!: string;
}

@Resolver()
@UseGuards(OwnsInvoice)
export class PaymentsResolver {
  constructor(
    private readonly invoices: Invoices,
    private readonly payments: PaymentsService,
  ) {}

  @Query(() => Int, { nullable: true })
  total(@Args("invoiceId", { type: () => ID }) invoiceId: string): Promise<number | undefined> {
    return this.invoices.amountDue(invoiceId);
  }

  @Mutation(() => PaymentType, { nullable: true })
  @Dedupe({ keys: ["invoiceId"], permanent: true, idempotencyKey: "key", ignore: ["card"] })
  pay(@Args() args: PayArgs, @Info() info: GraphQLResolveInfo): Promise<Payment> {
    return this.payments.pay(args, info);
  }
}
