// Lets the conformance runner load on Node 20. It imports `fs.globSync`, which is newer, and no scenario uses it.

import { register } from "node:module";
import { isMainThread } from "node:worker_threads";

if (isMainThread) register(import.meta.url);

export function resolve(specifier, context, next) {
  if (specifier !== "fs" || !context.parentURL.includes("/conformance/dist/")) return next(specifier, context);
  const source = 'export * from "node:fs"; export { default } from "node:fs"; export const globSync = undefined;';
  return { url: `data:text/javascript,${encodeURIComponent(source)}`, shortCircuit: true };
}
