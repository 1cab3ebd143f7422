import { setTimeout } from "node:timers/promises";

const FIRST_MS = 100;
const LONGEST_MS = 5_000;

/** Pauses that double. Each is random within its upper half, so that clients don't all come back at once. */
export class Backoff {
  #ms = FIRST_MS;

  /** Ends early if `signal` aborts. */
  async pause(signal: AbortSignal): Promise<void> {
    const ms = (this.#ms * (1 + Math.random())) / 2;
    this.#ms = Math.min(this.#ms * 2, LONGEST_MS);
    await setTimeout(ms, undefined, { signal }).catch(() => {});
  }
}
