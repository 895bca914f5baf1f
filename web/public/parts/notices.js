// Tells the bidder that they were outbid, won or were refunded, or that a round was extended.

import { bidListeners, extensionListeners, onChange } from "../data/store.js";
import { button, h } from "../lib/dom.js";
import { countdown } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { t } from "../lib/text.js";
import { EXTENSION_REASONS, timing } from "./phase.js";
import { outcome, wayBack } from "./standing.js";

/** @import { Auction } from "../data/types.js" */
/** @import { IconName } from "../lib/icons.js" */

/** Time to read two lines twice. The auction's view goes on saying the same. */
const SHOWN_MS = 8000;
/** As many as fit in half of a small phone's screen. */
const MOST_SHOWN = 2;

const region = h("div", { class: "notices", role: "log", "aria-label": t`Notices` });

export function startNotices() {
  document.body.append(region);
  bidListeners.add((known, before) => {
    const { auction, bid } = known;
    if (bid && bid.status !== "active") {
      // A refund's reason may come later, and is no news by itself.
      const isNews = before.status === "active" || before.paddle !== bid.paddle;
      if (isNews || shown(`bid-${auction.id}`)) notify(auction, ...outcome(auction, bid));
    } else if (bid?.winning) {
      shown(`bid-${auction.id}`)?.remove();
    } else if (before.status === "active" && before.winning && auction.status === "active") {
      notify(auction, "bad", t`You were outbid`, wayBack(known));
    }
  });
  extensionListeners.add((auction, reason) => {
    if (!location.hash.includes(auction.id)) return;
    const left = countdown(timing(auction)?.leftMs ?? 0);
    notify(auction, "time", reason ? EXTENSION_REASONS[reason] : t`Round extended`, t`There is now ${left} to go.`);
  });
  document.addEventListener("visibilitychange", () => markTitle(""));
  for (const type of ["scroll", "resize"]) addEventListener(type, avoidBidButton);
  onChange(undefined, () => requestAnimationFrame(avoidBidButton));
}

/**
 * @param {Auction} auction
 * @param {IconName} kind
 * @param {string} headline
 * @param {string} detail
 */
function notify(auction, kind, headline, detail) {
  const subject = `${kind === "time" ? "round" : "bid"}-${auction.id}`;
  const close = button("", () => notice.remove(), { class: "close", "aria-label": t`Dismiss` });
  const link = h("a", { href: `#/auctions/${auction.id}` }, h("bdi", {}, auction.name));
  const text = h("div", {}, h("strong", {}, headline), h("p", {}, link, ` · ${detail}`));
  const notice = h("div", { class: `notice ${kind}`, "data-subject": subject }, icon(kind), text, close);
  close.append(icon("close"));
  shown(subject)?.remove();
  region.append(notice);
  if (region.children.length > MOST_SHOWN) region.firstElementChild?.remove();
  avoidBidButton();

  const expire = () =>
    setTimeout(() => (notice.matches(":hover, :focus-within") ? expire() : notice.remove()), SHOWN_MS);
  if (!document.hidden) return void expire();
  document.addEventListener("visibilitychange", expire, { once: true });
  if (kind !== "time") markTitle(`(${headline}) `);
}

/** Notices come just when the button is needed, so they take the half of the screen that it is not in. */
function avoidBidButton() {
  if (region.children.length === 0) return;
  const box = document.querySelector(".bid form > button")?.getBoundingClientRect();
  region.classList.toggle("high", box !== undefined && box.top + box.bottom > innerHeight);
}

/** @param {string} subject */
function shown(subject) {
  return region.querySelector(`[data-subject="${subject}"]`);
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
