// Any schedule as text: a line for each round, or for each run of like rounds.

import { duration } from "../lib/format.js";
import { InputError, parseDuration, parseWhole } from "../lib/parse.js";
import { t } from "../lib/text.js";
import { runsOf } from "../parts/schedule.js";

/** @import { RoundPlan } from "../data/types.js" */

/** The server's limit, held here too so that a slip cannot make a list too long to send. */
const MOST_ROUNDS = 10_000;
/** Gifts, length, and perhaps a count after a times sign or a letter that looks like one. */
const LINE = /^(\d[\d\s,.'’]*?)[,;]?\s+(\d[\d.,]*\s?\p{L}.*?)(?:\s*[×*xх]\s*(\d+))?$/iu;

export const ROUND_LIST_HINT = t`Gifts and length, a round a line. For three like rounds: ${`10, ${duration(300_000)} × 3`}`;

/**
 * @param {string} typed
 * @returns {RoundPlan[]}
 */
export function parseRoundList(typed) {
  /** @type {RoundPlan[]} */
  const rounds = [];
  for (const [index, line] of typed.split("\n").entries()) {
    if (line.trim() === "") continue;
    try {
      const [, gifts, length, times = "1"] = LINE.exec(line.trim()) ?? [];
      if (!gifts) throw new InputError(ROUND_LIST_HINT);
      const count = rounds.length + parseWhole(times);
      if (count > MOST_ROUNDS)
        throw new InputError(t`That makes ${count} {round|rounds}, and the most is ${MOST_ROUNDS}.`);
      const round = { gifts: parseWhole(gifts), durationMs: parseDuration(length) };
      while (rounds.length < count) rounds.push(round);
    } catch (error) {
      throw error instanceof InputError ? new InputError(t`Line ${index + 1}: ${error.message}`) : error;
    }
  }
  if (rounds.length === 0) throw new InputError(t`Fill this in.`);
  return rounds;
}

/** @param {RoundPlan[]} rounds */
export function writeRoundList(rounds) {
  const runs = runsOf(rounds.filter((round) => round.gifts > 0));
  return runs
    .map(({ gifts, durationMs, count }) => `${gifts}, ${duration(durationMs)}${count > 1 ? ` × ${count}` : ""}`)
    .join("\n");
}
