// `node --import` this as preload.js?entry=drizzle&folder=no-ledger, and a process gets that folder's stand-in
// wherever it asks for that entry of the library.
import { register } from "node:module";
import { isMainThread } from "node:worker_threads";

const { searchParams } = new URL(import.meta.url);
const ENTRY = new URL(`../../dist/dedupe/${searchParams.get("entry")}.js`, import.meta.url).href;
const STAND_IN = new URL(`${searchParams.get("folder")}/stand-in.js`, import.meta.url).href;

// Node loads this file a second time, on the thread that runs the hook.
if (isMainThread) register(import.meta.url);

export async function resolve(specifier, context, nextResolve) {
  const resolved = await nextResolve(specifier, context);
  return resolved.url === ENTRY && context.parentURL !== STAND_IN ? { url: STAND_IN } : resolved;
}
