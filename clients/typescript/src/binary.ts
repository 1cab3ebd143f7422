import { createRequire } from "node:module";

/** The npm package that holds the host's program for this platform. */
export const PLATFORM_PACKAGE = `sluicegate-${process.platform}-${process.arch}`;

export function packagedBinary(): string | undefined {
  try {
    return createRequire(import.meta.url).resolve(`${PLATFORM_PACKAGE}/bin/sluicegate`);
  } catch {
    return undefined;
  }
}
