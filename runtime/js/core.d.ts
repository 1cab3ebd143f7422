declare module "ext:core/mod.js" {
  /** The built-ins as they were before any script ran, each method as a plain function. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any
  export const primordials: Record<string, any>;
}
