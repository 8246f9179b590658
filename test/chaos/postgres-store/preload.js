// `node --import` this, and a process gets the stand-in wherever it asks for the library's root entry.
import { register } from "node:module";
import { isMainThread } from "node:worker_threads";

const ENTRY = new URL("../../../dist/dedupe/index.js", import.meta.url).href;
const STAND_IN = new URL("stand-in.js", import.meta.url).href;

// Node loads this file a second time, on the thread that runs the hook.
if (isMainThread) register(import.meta.url);

export async function resolve(specifier, context, nextResolve) {
  const resolved = await nextResolve(specifier, context);
  return resolved.url === ENTRY && context.parentURL !== STAND_IN ? { url: STAND_IN } : resolved;
}
