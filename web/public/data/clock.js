// The server's time. The device's own clock may be wrong, so only its stopwatch is used.

/** Delay only makes a sample look earlier, so the latest-looking one is best. It is given up after this long. */
const SAMPLE_LIFE_MS = 30_000;
/** Often enough that no second is seen to last longer than another. */
const TICK_MS = 200;

let best = { offsetMs: Date.now() - performance.now(), takenAt: -Infinity };
let hasDate = false;

export function serverNow() {
  return performance.now() + best.offsetMs;
}

/** @param {number} serverTime From a message that has just arrived. */
export function hearTime(serverTime) {
  const takenAt = performance.now();
  const offsetMs = serverTime - takenAt;
  if (offsetMs > best.offsetMs || takenAt - best.takenAt > SAMPLE_LIFE_MS) best = { offsetMs, takenAt };
}

/**
 * An HTTP date has whole seconds and may be a proxy's, so it only serves until the first `serverTime`.
 * @param {Headers} headers
 */
export function hearDate(headers) {
  const time = Date.parse(headers.get("date") ?? "") + 1000 * Number(headers.get("age"));
  if (best.takenAt > -Infinity || Number.isNaN(time)) return;
  best.offsetMs = hasDate ? Math.max(best.offsetMs, time - performance.now()) : time - performance.now();
  hasDate = true;
}

/**
 * @param {AbortSignal} signal
 * @param {() => void} tick
 */
export function onTick(signal, tick) {
  const timer = setInterval(() => document.hidden || tick(), TICK_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
}
