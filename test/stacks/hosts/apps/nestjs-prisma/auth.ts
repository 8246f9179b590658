import type { IncomingHttpHeaders } from "node:http";
import type { CanActivate, ExecutionContext } from "@nestjs/common";
import { GqlExecutionContext } from "@nestjs/graphql";

export type Context = { req: { user?: { id: string }; headers: IncomingHttpHeaders } };

/** The header is the user's id. */
export class SignIn implements CanActivate {
  canActivate(execution: ExecutionContext) {
    const { req } = GqlExecutionContext.create(execution).getContext<Context>();
    if (req.headers.authorization) req.user = { id: req.headers.authorization };
    return true;
  }
}
