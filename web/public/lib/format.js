// Numbers, lengths of time and dates as people read them.

/** Largest first. */
export const UNITS_MS = { d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000 };

const grouped = new Intl.NumberFormat("en-US");
const dated = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {number | bigint | string} value A string holds digits, and may pass 2^53. */
export function whole(value) {
  return grouped.format(BigInt(value));
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * For example "1 h 30 min".
 * @param {number} ms
 */
export function duration(ms) {
  const parts = [];
  let rest = ms;
  for (const [unit, size] of Object.entries(UNITS_MS)) {
    const count = unit === "s" ? rest / size : Math.floor(rest / size);
    if (count > 0) parts.push(`${count} ${unit}`);
    rest %= size;
  }
  return parts.join(" ") || "0 s";
}

/**
 * For example "0:07", "1:05:00" or "2d 4h". Rounds up, so that it reads 0:00 only once time is out.
 * @param {number} ms
 */
export function countdown(ms) {
  const seconds = Math.max(0, Math.ceil(ms / 1000));
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  const two = (/** @type {number} */ part) => String(part).padStart(2, "0");
  if (hours >= 24) return `${Math.floor(hours / 24)}d ${hours % 24}h`;
  return `${hours > 0 ? `${hours}:${two(minutes)}` : minutes}:${two(seconds % 60)}`;
}

/** @param {number} time Unix milliseconds. */
export function moment(time) {
  return dated.format(time);
}
