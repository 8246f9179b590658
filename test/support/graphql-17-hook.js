// Preloaded with --import under Node 22: makes every import and require of graphql load version 17.
import { createRequire, registerHooks } from "node:module";
import { pathToFileURL } from "node:url";

const stacks = createRequire(new URL("../stacks/package.json", import.meta.url));

registerHooks({
  resolve(specifier, context, next) {
    if (!/^graphql(\/|$)/.test(specifier)) return next(specifier, context);
    const file = stacks.resolve(specifier.replace("graphql", "graphql-17"));
    return { url: pathToFileURL(file).href, shortCircuit: true };
  },
});
