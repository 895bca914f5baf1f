// Reads amounts and lengths of time as people type them.

import { UNITS_MS, whole } from "./format.js";

/** Something typed cannot be used. The message says what to type instead. */
export class InputError extends Error {}

/** Digits alone, in threes, or in the Indian way. One dot with three digits after it could be a fraction. */
const WHOLE = /^(\d+|[1-9]\d{0,2}([, '’_])\d{3}(\2\d{3})*|[1-9]\d?(,\d\d)+,\d{3}|[1-9]\d{0,2}(\.\d{3}){2,})$/;

/** @type {[RegExp, number][]} */
const UNIT_NAMES = [
  [/^(d|days?)$/, UNITS_MS.d],
  [/^(h|hrs?|hours?)$/, UNITS_MS.h],
  [/^(m|mins?|minutes?)$/, UNITS_MS.min],
  [/^(s|secs?|seconds?)$/, UNITS_MS.s],
];

/**
 * A whole number from 1 to `most`, exactly.
 * @param {string} typed
 * @param {number} [most]
 */
export function parseWhole(typed, most = Number.MAX_SAFE_INTEGER) {
  const text = tidy(typed).replace(/\.00?$/, "");
  if (/^[-−]\s?\d|^0+$/.test(text)) throw new InputError("Enter 1 or more.");
  if (!WHOLE.test(text)) throw new InputError("Enter a whole number, like 1500 or 1,500.");
  const value = BigInt(text.replace(/\D/g, ""));
  if (value > most) throw new InputError(`Enter ${whole(most)} or less.`);
  return Number(value);
}

/**
 * Milliseconds, from the likes of "90s", "1.5 hours" or "1h 30m".
 * @param {string} typed
 */
export function parseDuration(typed) {
  let ms = 0;
  const rest = tidy(typed)
    .toLowerCase()
    .replace(/(\d+(?:\.\d+)?) ?([a-z]+)[ ,]*/g, (_, count, name) => {
      ms += Number(count) * (UNIT_NAMES.find(([names]) => names.test(name))?.[1] ?? NaN);
      return "";
    });
  if (rest !== "" || Number.isNaN(ms)) throw new InputError("Enter a time with its unit, like 45 s, 5 min or 1 h.");
  if (ms < UNITS_MS.s || ms > 30 * UNITS_MS.d) throw new InputError("Enter a time from 1 second to 30 days.");
  return Math.round(ms);
}

/**
 * Turns full-width digits and odd spaces into plain ones.
 * @param {string} typed
 */
function tidy(typed) {
  return typed.normalize("NFKC").replace(/\s+/g, " ").trim();
}
