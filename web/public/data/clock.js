// The server's time. The device's own clock may be wrong, so only its stopwatch is used.

/** Delay only makes a sample look earlier, so the latest-looking one is best. It is given up after this long. */
const SAMPLE_LIFE_MS = 30_000;
/** Often enough that no second is seen to last longer than another. */
const TICK_MS = 200;

let best = { offsetMs: Date.now() - performance.now(), takenAt: -Infinity };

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
 * @param {string | null} header
 */
export function hearDate(header) {
  const time = Date.parse(header ?? "");
  if (best.takenAt === -Infinity && !Number.isNaN(time)) best.offsetMs = time - performance.now();
}

/**
 * @param {AbortSignal} signal
 * @param {() => void} tick
 */
export function onTick(signal, tick) {
  const timer = setInterval(() => document.hidden || tick(), TICK_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
}
