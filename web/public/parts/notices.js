// Tells the bidder that they were outbid, won or were refunded, or that a round was extended.

import { serverNow } from "../data/clock.js";
import { bidListeners, extensionListeners } from "../data/store.js";
import { button, h } from "../lib/dom.js";
import { countdown, whole } from "../lib/format.js";
import { icon } from "../lib/icons.js";

/** @import { Auction } from "../data/types.js" */
/** @import { IconName } from "../lib/icons.js" */

/** Time to read two lines twice. The auction's view goes on saying the same. */
const SHOWN_MS = 8000;
const MOST_SHOWN = 3;

const region = h("div", { class: "notices", role: "log", "aria-label": "Notices" });

export function startNotices() {
  document.body.append(region);
  bidListeners.add(({ auction, bid }, before) => {
    if (bid?.status === "won") {
      notify(auction, "gift", `You won #${bid.serial}`, `It is yours for ${whole(bid.amount)}.`);
    } else if (bid?.status === "refunded") {
      notify(auction, "back", "Your bid was refunded", `${whole(bid.amount)} is back in your wallet.`);
    } else if (bid?.winning) {
      withdraw(`bid-${auction.id}`);
    } else if (before.status === "active" && before.winning && auction.status === "active") {
      const next = bid?.minAmount ? "Raise your bid to get back in." : "If your bid loses, you get it all back.";
      notify(auction, "bad", "You were outbid", next);
    }
  });
  extensionListeners.add((auction) => {
    if (!location.hash.includes(auction.id)) return;
    const left = countdown((auction.roundEndTs ?? 0) - serverNow());
    notify(auction, "time", "Round extended", `There is now ${left} to go.`);
  });
  document.addEventListener("visibilitychange", () => markTitle(""));
}

/**
 * @param {Auction} auction
 * @param {IconName} kind
 * @param {string} headline
 * @param {string} detail
 */
function notify(auction, kind, headline, detail) {
  const subject = `${kind === "time" ? "round" : "bid"}-${auction.id}`;
  const close = button("", () => notice.remove(), { class: "close", "aria-label": "Dismiss" });
  const link = h("a", { href: `#/auctions/${auction.id}` }, h("bdi", {}, auction.name));
  const text = h("div", {}, h("strong", {}, headline), h("p", {}, link, ` · ${detail}`));
  const notice = h("div", { class: `notice ${kind}`, "data-subject": subject }, icon(kind), text, close);
  close.append(icon("close"));
  withdraw(subject);
  region.append(notice);
  if (region.children.length > MOST_SHOWN) region.firstElementChild?.remove();

  const expire = () =>
    setTimeout(() => (notice.matches(":hover, :focus-within") ? expire() : notice.remove()), SHOWN_MS);
  if (!document.hidden) return void expire();
  document.addEventListener("visibilitychange", expire, { once: true });
  if (kind !== "time") markTitle(`(${headline}) `);
}

/** @param {string} subject */
function withdraw(subject) {
  region.querySelector(`[data-subject="${subject}"]`)?.remove();
}

let titleMark = "";

/**
 * A hidden tab can speak only through its title.
 * @param {string} mark
 */
function markTitle(mark) {
  document.title =
    mark + (document.title.startsWith(titleMark) ? document.title.slice(titleMark.length) : document.title);
  titleMark = mark;
}
