import type { IncomingMessage } from "node:http";
import { GraphQLError } from "graphql";

export type Context = { req: IncomingMessage & { user?: { id: string } } };

/** The header is the user's id. */
export async function signIn({ req }: Context): Promise<Context> {
  if (req.headers.authorization) req.user = { id: req.headers.authorization };
  return { req };
}

export function authorize({ req }: Context) {
  if (req.headers["x-suspended"])
    throw new GraphQLError("Not allowed.", { extensions: { code: "FORBIDDEN" } });
}
