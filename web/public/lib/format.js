// Numbers, lengths of time and dates as people read them.

import { language } from "./text.js";

/** By their names in `Intl`, largest first. */
export const UNITS_MS = { day: 86_400_000, hour: 3_600_000, minute: 60_000, second: 1000 };

/** @param {number | bigint | string} value A string holds digits, and may pass 2^53. */
export function whole(value) {
  return language.numbers.format(BigInt(value));
}

/**
 * For example "1 hr 30 min".
 * @param {number} ms
 */
export function duration(ms) {
  const parts = [];
  let rest = ms;
  for (const [unit, size] of Object.entries(UNITS_MS)) {
    const count = unit === "second" ? rest / size : Math.floor(rest / size);
    if (count > 0) parts.push(measure(count, unit));
    rest %= size;
  }
  return parts.join(" ") || measure(0, "second");
}

/**
 * For example "0:07", "1:05:00" or "2d 4h". Rounds up, so that it reads 0:00 only once time is out.
 * @param {number} ms
 */
export function countdown(ms) {
  const seconds = Math.max(0, Math.ceil(ms / 1000));
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  const two = (/** @type {number} */ part) => String(part).padStart(2, "0");
  if (hours >= 24)
    return `${measure(Math.floor(hours / 24), "day", "narrow")} ${measure(hours % 24, "hour", "narrow")}`;
  return `${hours > 0 ? `${hours}:${two(minutes)}` : minutes}:${two(seconds % 60)}`;
}

/** @param {number} time Unix milliseconds. */
export function moment(time) {
  return language.dates.format(time);
}

/**
 * @param {number} count
 * @param {string} unit
 * @param {"narrow" | "short" | "long"} [unitDisplay]
 */
export function measure(count, unit, unitDisplay = "short") {
  return count.toLocaleString(language.locale, { style: "unit", unit, unitDisplay });
}

/**
 * Facts in a row, without the absent ones.
 * @param {...(string | false | null | undefined)} facts
 */
export function dotted(...facts) {
  return facts.filter(Boolean).join(" · ");
}
