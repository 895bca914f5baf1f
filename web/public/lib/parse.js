// Reads amounts, lengths of time and text as people type them.

import { duration, measure, UNITS_MS, whole } from "./format.js";
import { language, t } from "./text.js";

/** Something typed cannot be used. The message says what to type instead. */
export class InputError extends Error {}

/** Digits alone, in threes, or in the Indian way. */
const WHOLE = /^(\d+|[1-9]\d{0,2}([,. '’_])\d{3}(\2\d{3})*|[1-9]\d?(,\d\d)+,\d{3})$/;
/** A whole number in some languages, and a fraction in others. */
const AMBIGUOUS = /^\d+[.,]\d{3}$/;

/**
 * A whole number from 1 up, exactly.
 * @param {string} typed
 */
export function parseWhole(typed) {
  const point = language.numbers.format(0.5)[1];
  const text = tidy(typed).replace(new RegExp(`[.${point}]00?$`), "");
  if (/^[-−]\s?\d|^0+$/.test(text)) throw new InputError(t`Enter 1 or more.`);
  const digits = text.replace(/\D/g, "");
  if (!WHOLE.test(text) || (AMBIGUOUS.test(text) && text !== whole(digits))) {
    throw new InputError(t`Enter a whole number, like 1500 or ${1500}.`);
  }
  if (BigInt(digits) > Number.MAX_SAFE_INTEGER) throw new InputError(t`Enter ${Number.MAX_SAFE_INTEGER} or less.`);
  return Number(digits);
}

/**
 * Milliseconds, from the likes of "90s", "1.5 hours" or "1h 30m", in English or the page's language.
 * @param {string} typed
 */
export function parseDuration(typed) {
  let ms = 0;
  const rest = tidy(typed)
    .toLowerCase()
    .replace(/(\d+(?:\.\d+|,\d\d?)?) ?(\p{L}+)[ ,.]*/gu, (_, count, name) => {
      ms += Number(count.replace(",", ".")) * unitMs(name);
      return "";
    });
  if (rest !== "" || typed.trim() === "" || Number.isNaN(ms)) {
    throw new InputError(t`Enter a time with its unit, like ${duration(45_000)} or ${duration(5_400_000)}`);
  }
  return Math.round(ms);
}

/** @param {string} typed */
export function parseText(typed) {
  if (typed.trim() === "") throw new InputError(t`Fill this in.`);
  return typed.trim();
}

/** @param {string} name The start of any name of a unit. */
function unitMs(name) {
  const namesOf = (/** @type {string} */ unit) => [
    ...{ hour: ["hrs"], minute: ["mins"], second: ["secs"], day: [] }[/** @type {keyof typeof UNITS_MS} */ (unit)],
    `${unit}s`,
    // These counts bring out every plural form.
    ...[1, 2, 5].flatMap((count) => `${measure(count, unit, "long")} ${measure(count, unit)}`.split(/[\s\d]+/)),
  ];
  const isNamed = (/** @type {string} */ unit) => namesOf(unit).some((it) => it.toLowerCase().startsWith(name));
  return Object.entries(UNITS_MS).find(([unit]) => isNamed(unit))?.[1] ?? NaN;
}

/**
 * Turns full-width digits and odd spaces into plain ones.
 * @param {string} typed
 */
function tidy(typed) {
  return typed.normalize("NFKC").replace(/\s+/g, " ").trim();
}
