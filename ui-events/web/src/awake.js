// Timers that count only the time in which the page could run.
//
// An ordinary timer that comes due while the page is busy or asleep fires before the replies that arrived meanwhile are
// read. These count short ticks instead, and any such gap costs one tick.

const TICK_MS = 250;

/**
 * Calls `then` once the page has been awake for `ms`.
 * @param {number} ms
 * @param {() => void} then
 * @returns {() => void} Cancels it.
 */
export function afterAwake(ms, then) {
  let left = ms;
  let last = performance.now();
  const ticks = setInterval(() => {
    const now = performance.now();
    left -= Math.min(now - last, 2 * TICK_MS);
    last = now;
    if (left > 0) return;
    clearInterval(ticks);
    then();
  }, TICK_MS);
  return () => clearInterval(ticks);
}

/**
 * Resolves after `ms`, or as soon as `signal` aborts.
 * @param {number} ms
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function sleep(ms, signal) {
  return new Promise((resolve) => {
    const timer = setTimeout(wake, signal.aborted ? 0 : ms);
    signal.addEventListener("abort", wake);
    function wake() {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    }
  });
}
