// Reads a request's body. The caller's other requests pass through here too, so a large body is only sampled.
import { type FetchInput, headersOf, requestIn } from "./transport.js";

/** Enough of a body to show whether it is a GraphQL request. */
const SAMPLE_SIZE = 64 * 1024;
const GRAPHQL_TYPES = /[/+](json|graphql)|^text\/plain|form-/i;
const GRAPHQL_JSON = /^\s*[[{][\s\S]*"(query|operationName|variables|extensions)"\s*:/;

/**
 * The body as text or as a form, or only the start of a large one that is not a GraphQL request in JSON.
 * It is a promise only if something must be read, so that most requests are passed on at once.
 */
export function bodyOf(input: FetchInput, init?: RequestInit): unknown {
  const body = init?.body;
  if (typeof body === "string") {
    const sample = body.slice(0, SAMPLE_SIZE);
    return GRAPHQL_JSON.test(sample) ? body : sample;
  }
  const request = body == null && requestIn(input);
  const isBytes = body instanceof Blob || body instanceof ArrayBuffer || ArrayBuffer.isView(body);
  if (!request && !isBytes) return body;

  const type = headersOf(input, init).get("content-type") ?? (body instanceof Blob ? body.type : "");
  if (request) return GRAPHQL_TYPES.test(type) ? readRequest(request, type) : undefined;
  return isBytes && (!type || GRAPHQL_TYPES.test(type)) ? readBytes(body) : undefined;
}

async function readBytes(body: Blob | ArrayBuffer | ArrayBufferView): Promise<string> {
  const read = async (end?: number): Promise<string> => {
    if (body instanceof Blob) return new Response(body.slice(0, end)).text();
    const bytes = ArrayBuffer.isView(body)
      ? new Uint8Array(body.buffer, body.byteOffset, body.byteLength)
      : new Uint8Array(body);
    return new TextDecoder().decode(bytes.subarray(0, end));
  };
  const sample = await read(SAMPLE_SIZE);
  return GRAPHQL_JSON.test(sample) ? read() : sample;
}

async function readRequest(request: Request, type: string): Promise<unknown> {
  // In Firefox, React Native and node-fetch, a Request has no web stream to take a sample from.
  if (!request.body?.getReader) return /form-/i.test(type) ? undefined : request.clone().text();
  const sample = await sampleOf(request.clone().body as ReadableStream<Uint8Array>);
  if (/urlencoded/i.test(type)) return new URLSearchParams(sample);
  return GRAPHQL_JSON.test(sample) ? request.clone().text() : sample;
}

async function sampleOf(stream: ReadableStream<Uint8Array>): Promise<string> {
  const reader = stream.getReader();
  const decoder = new TextDecoder();
  let sample = "";
  for (let size = 0; size < SAMPLE_SIZE; ) {
    const { done, value } = await reader.read();
    if (done) break;
    sample += decoder.decode(value.subarray(0, SAMPLE_SIZE - size), { stream: true });
    size += value.length;
  }
  // Not awaited: a clone's cancellation settles only when its original has been read.
  reader.cancel().catch(() => {});
  return sample;
}
