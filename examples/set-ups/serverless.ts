// The connections and `dedupe` are made outside the handler, so that warm calls reuse them.
import { createYoga } from "graphql-yoga";
import { schema } from "./postgres.js";
import { userOf } from "./users.js";

const yoga = createYoga({
  schema,
  context: async ({ request }) => ({ user: await userOf(request.headers.get("authorization")) }),
});

export const POST = (request: Request) => yoga.fetch(request);
