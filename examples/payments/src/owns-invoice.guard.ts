import type { IncomingHttpHeaders } from "node:http";
import { type CanActivate, type ExecutionContext, Injectable } from "@nestjs/common";
import { GqlExecutionContext } from "@nestjs/graphql";
import { Invoices } from "./invoices.js";

export interface Context {
  req: { headers: IncomingHttpHeaders };
}

/** REPLACE THIS with your authentication. It believes whatever the header says. */
export const customerOf = ({ req }: Context): string | undefined => req.headers["x-customer"]?.toString();

/** Nest runs its guards before `@Dedupe`, so a replay is checked too. */
@Injectable()
export class OwnsInvoice implements CanActivate {
  constructor(private readonly invoices: Invoices) {}

  async canActivate(execution: ExecutionContext): Promise<boolean> {
    const call = GqlExecutionContext.create(execution);
    const customer = customerOf(call.getContext<Context>());
    const { invoiceId } = call.getArgs<{ invoiceId: string }>();
    return customer !== undefined && this.invoices.belongsTo(invoiceId, customer);
  }
}
