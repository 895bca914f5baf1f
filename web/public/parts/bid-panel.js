// The price to win, the bidder's standing, and the button that bids or raises.

import { ignore, refresh } from "../data/feed.js";
import { ApiError, post } from "../data/http.js";
import { changed, isRunning, onChange, store } from "../data/store.js";
import { assign, button, fill, h, setText } from "../lib/dom.js";
import { whole } from "../lib/format.js";
import { icon, money } from "../lib/icons.js";
import { InputError, parseWhole } from "../lib/parse.js";
import { field, form } from "./form.js";
import { mayBid, offers, standing } from "./standing.js";

/** @import { Known } from "../data/store.js" */

const OFFER_NAMES = ["Just enough", "Safer", "First place"];
/** While a finger is on the button, and for this long at most, the amount under it does not move. */
const PRESS_MS = 1500;

/**
 * @param {AbortSignal} signal
 * @param {Known} known
 */
export function bidPanel(signal, known) {
  const [mark, headline, detail] = [h("span"), h("strong"), h("p")];
  const status = h("div", {}, mark, h("div", {}, headline, detail));
  const onward = h("a", { class: "button primary", href: "#/live" }, "Go to a live auction");
  const bidding = bidForm(signal, known);
  let shownKind = "";

  onChange(signal, () => {
    const now = standing(known);
    if (now.kind !== shownKind) fill(mark, icon(now.kind));
    shownKind = now.kind;
    status.className = `standing ${now.kind}`;
    setText(headline, now.headline);
    setText(detail, now.detail);
    bidding.hidden = !mayBid(known);
    const isWaiting = known.auction.status === "scheduled" || known.bid?.status === "active";
    onward.hidden = mayBid(known) || isWaiting;
  });
  return h(
    "section",
    { class: "card bid", "aria-label": "Your bid" },
    priceToWin(signal, known),
    status,
    bidding,
    onward,
  );
}

/**
 * @param {AbortSignal} signal
 * @param {Known} known
 */
export function priceToWin(signal, known) {
  const [price, none] = [money(), h("span", { class: "none" })];
  const element = h("div", { class: "price" }, h("h2", {}, "Price to win"), h("p", {}, price, none));
  onChange(signal, () => {
    const { auction } = known;
    element.hidden = !isRunning(auction);
    price.hidden = auction.priceToWin === null;
    setText(price, whole(auction.priceToWin ?? 0));
    const isCapped = auction.status === "active" && auction.maxBid !== null && !auction.settling;
    setText(none, auction.priceToWin !== null ? "" : isCapped ? "Above the highest allowed bid" : "No round is open");
  });
  return element;
}

/**
 * @param {AbortSignal} signal
 * @param {Known} known
 */
function bidForm(signal, known) {
  /**
   * The offer that the amount follows. There is none once it was typed, or while a bid's fate is unknown.
   * @type {number | undefined}
   */
  let chosen = 0;
  /**
   * The bid whose fate is unknown.
   * @type {{amount: number, roundNumber?: number, paddle?: number} | undefined}
   */
  let doubtful;
  let heldUntil = 0;
  const hold = (/** @type {number} */ ms) => {
    heldUntil = performance.now() + ms;
    setTimeout(changed, ms);
  };

  const amount = field("Your bid", parseWhole, { inputmode: "numeric", enterkeyhint: "send" });
  const chips = OFFER_NAMES.map((name, index) => {
    const chip = button(
      name,
      () => {
        chosen = index;
        draw();
      },
      { class: "chip" },
    );
    return { chip, value: chip.appendChild(h("strong")) };
  });
  const choices = h(
    "div",
    { class: "chips", role: "group", "aria-label": "Amounts" },
    ...chips.map(({ chip }) => chip),
  );
  const cost = h("p", { class: "hint cost" });
  const { element, send } = form("Bid", place, choices, amount.element);
  element.append(cost);

  async function place() {
    const [{ auction, bid }, total, before] = [known, amount.read(), chosen];
    // The amount stays as it is until its fate is known, so that another tap repeats this very request.
    chosen = undefined;
    // A bidder's only bid must not slip into a round that they have not seen.
    const roundNumber = auction.mode === "single_bid" ? auction.roundNumber : undefined;
    // A raise must not become a second bid if the first has just won.
    const paddle = bid?.status === "active" ? bid.paddle : undefined;
    const body = doubtful?.amount === total ? doubtful : { amount: total, roundNumber, paddle };
    doubtful = undefined;
    try {
      await post(`/auctions/${auction.id}/bids`, body);
      chosen = 0;
    } catch (error) {
      if (error instanceof ApiError && error.code !== "outcome_unknown") chosen = before;
      else doubtful = body;
      throw error;
    } finally {
      if (chosen !== undefined) await refresh(auction.id).catch(ignore);
      changed();
    }
    return `Your bid of ${whole(total)} is in.`;
  }

  function draw() {
    const amounts = offers(known);
    chips.forEach(({ chip, value }, index) => {
      chip.ariaPressed = String(index === chosen);
      setText(value, whole(amounts[index]));
    });
    const isHeld = performance.now() < heldUntil || document.activeElement === amount.input;
    if (chosen !== undefined && (!isHeld || amount.input.value === "")) amount.set(whole(amounts[chosen]));

    const active = known.bid?.status === "active" ? known.bid : undefined;
    const total = typedAmount();
    setText(send, total ? `${active ? "Raise to" : "Bid"} ${whole(total)}` : active ? "Raise" : "Bid");
    assign(send, { class: active?.winning && chosen === 0 ? "button" : "button primary" });
    const more = (total ?? 0) - (active?.amount ?? 0);
    const held = more > 0 ? `Holds ${whole(more)}${active ? " more" : ""} of your` : "You have";
    const isFinal = known.auction.mode === "single_bid";
    setText(cost, `${held} ${whole(store.wallet?.available ?? 0)} available.${isFinal ? " You get one bid." : ""}`);
  }

  function typedAmount() {
    try {
      return amount.read();
    } catch (error) {
      if (error instanceof InputError) return undefined;
      throw error;
    }
  }

  amount.input.addEventListener("focus", () => amount.input.select());
  amount.input.addEventListener("input", () => {
    chosen = undefined;
    draw();
  });
  send.addEventListener("pointerdown", () => hold(PRESS_MS));
  send.addEventListener("click", () => hold(0));
  onChange(signal, () => {
    // "Your bid is in" is no longer true of a bid that has ended.
    if (known.bid && known.bid.status !== "active") element.querySelector(".message.good")?.replaceChildren();
    draw();
  });
  return element;
}
