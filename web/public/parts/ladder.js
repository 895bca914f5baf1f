// What the bids below the leaderboard amount to, at round ranks.

import { onChange } from "../data/store.js";
import { h, keyedList, setText } from "../lib/dom.js";
import { whole } from "../lib/format.js";
import { money } from "../lib/icons.js";
import { t } from "../lib/text.js";
import { PLACES } from "./leaderboard.js";
import { card } from "./states.js";

/** @import { Rung } from "../data/types.js" */

/**
 * @param {AbortSignal} signal
 * @param {import("../data/store.js").Known} known
 */
export function ladder(signal, known) {
  const list = h("ul", { class: "board" });
  const element = card(t`Further down`, list);
  const show = keyedList(
    list,
    (/** @type {Rung} */ { rank }) => rank,
    ({ rank }) => {
      const amount = money();
      const element = h("li", {}, h("span", { class: "name" }, t`Place ${rank}`), amount);
      return { element, update: (rung) => setText(amount, whole(rung.amount)) };
    },
  );
  onChange(signal, () => {
    const rungs = (known.ladder ?? []).filter(({ rank }) => rank > PLACES && /^[125]0+$/.test(String(rank)));
    element.hidden = known.auction.status !== "active" || rungs.length === 0;
    show(rungs);
  });
  return element;
}
