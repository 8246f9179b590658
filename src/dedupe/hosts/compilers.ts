/** What TypeScript, esbuild, Babel and SWC write in place of `this.#name` for older targets. */
export const COMPILED_PRIVATE_ACCESS =
  /_(?:class_?private_?field_?[gs]et|private(?:Get|Set|Add))\w*\)?\(this\b/i;
