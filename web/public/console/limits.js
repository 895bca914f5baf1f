// Parsers that hold the server's limits, so that a fault is shown at its field.

import { parseWhole } from "../lib/parse.js";
import { textUpTo } from "../parts/form.js";

export const parseName = textUpTo(200);
export const parseUserId = textUpTo(255);
export const parseGifts = (/** @type {string} */ typed) => parseWhole(typed, 10_000_000);
export const parseRounds = (/** @type {string} */ typed) => parseWhole(typed, 10_000);
