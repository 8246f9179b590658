// A module hook. The stacks import the library's source, and get the entry of a build in its place.
import { pathToFileURL } from "node:url";

let root;

export function initialize(folder) {
  root = folder;
}

export function resolve(specifier, context, nextResolve) {
  const entry = /\/src\/(dedupe\/\w+\.js)$/.exec(specifier)?.[1];
  return nextResolve(entry ? pathToFileURL(`${root}/dist/${entry}`).href : specifier, context);
}
