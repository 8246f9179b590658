// Reads the request headers that decide whether two calls are the same.
import type { IncomingMessage } from "node:http";
import { GraphQLError } from "graphql";

/** A string as in RFC 8941, which the IETF's draft of the header asks for. Its parameters mean nothing here. */
const QUOTED = /^"((?:[^"\\]|\\["\\])*)"(?:;[^,]*)?$/;

function sentTwice(name: string, advice = ""): GraphQLError {
  return new GraphQLError(`The ${name} header must be sent once.${advice}`, {
    extensions: { code: "BAD_REQUEST", retryable: false, http: { status: 400 } },
  });
}

/** Whether an unquoted value is what `fetch` or a proxy makes of a repeated header. */
function isList(value: string): boolean {
  const [first, ...others] = value.split(",");
  return others.length > 0 && (/,\s|^".*",/.test(value) || others.every((other) => other === first));
}

/** `abc` and `"abc"` are one key. Throws if there are several, which joined would pass as a new key. */
export function idempotencyKeyOf({ headers }: IncomingMessage): string | undefined {
  const sent = headers["idempotency-key"]?.toString();
  if (sent === undefined) return undefined;
  const [, quoted] = QUOTED.exec(sent) ?? [];
  if (quoted !== undefined) return quoted.replace(/\\(.)/g, "$1");
  if (isList(sent)) throw sentTwice("Idempotency-Key", " Put a key that holds a comma in double quotes.");
  return sent;
}

/** Throws if a gateway has added its header beside the client's, in place of overwriting it. */
export function callerOf(request: IncomingMessage, header: string): string | undefined {
  const caller = request.headers[header]?.toString();
  if (caller?.includes(",") && (request.headersDistinct[header]?.length ?? 0) > 1) throw sentTwice(header);
  return caller || undefined;
}
