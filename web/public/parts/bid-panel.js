// The price to win, the bidder's standing and their wins, around the form that bids.

import { onChange, winsIn } from "../data/store.js";
import { assign, fill, h, setText } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { t } from "../lib/text.js";
import { bidForm } from "./bid-form.js";
import { activeBid } from "./offers.js";
import { priceToWin } from "./price.js";
import { hasMove, mayBid, standing } from "./standing.js";

/** @import { Known } from "../data/store.js" */

/**
 * @param {AbortSignal} signal
 * @param {Known} known
 */
export function bidPanel(signal, known) {
  const [mark, headline, detail] = [h("span"), h("strong"), h("p")];
  const status = h("div", {}, mark, h("div", {}, headline, detail));
  const onward = h("a", { class: "button primary", href: "#/live" }, t`Go to a live auction`);
  const wins = h("a", { class: "wins-so-far", href: "#/wallet" });
  const bidding = bidForm(signal, known);
  let shownKind = "";

  onChange(signal, () => {
    const [kind, title, text] = standing(known);
    if (kind !== shownKind) fill(mark, icon(kind));
    shownKind = kind;
    status.className = `standing ${kind}`;
    setText(headline, title);
    setText(detail, text);
    bidding.hidden = !mayBid(known);
    onward.hidden = hasMove(known) || activeBid(known) !== undefined;
    const won = winsIn(known.auction.id);
    const isTold = won.length === 0 || (won.length === 1 && kind === "gift");
    setText(assign(wins, { hidden: isTold }), t`Your wins here: ${won.map((bid) => `#${bid.serial}`).join(", ")}`);
  });
  const parts = [priceToWin(signal, known), status, bidding, wins, onward];
  return h("section", { class: "card bid", "aria-label": t`Your bid` }, ...parts);
}
