// The form that bids or raises. It changes by itself as the auction does, so it sends only what its user had time to see.

import { ignore, refresh } from "../data/feed.js";
import { ApiError, pause } from "../data/http.js";
import { closeRequest, post } from "../data/requests.js";
import { onChange, store } from "../data/store.js";
import { assign, button, h, setText } from "../lib/dom.js";
import { whole } from "../lib/format.js";
import { InputError, parseWhole } from "../lib/parse.js";
import { t } from "../lib/text.js";
import { advice } from "./advice.js";
import { ask } from "./dialog.js";
import { field } from "./field.js";
import { form } from "./form.js";
import { activeBid, offers, placeOf } from "./offers.js";
import { recipientFields } from "./recipient.js";
import { isCapped } from "./standing.js";
import { topUp } from "./top-up.js";

/** @import { Known } from "../data/store.js" */
/** @typedef {{amount: number, roundNumber?: number, paddle?: number}} Offer */

const OFFER_NAMES = [t`Just enough`, t`Safer`, t`First place`];
/** A person needs about this long to notice a change and stop their finger. */
const REACTION_MS = 1000;

/**
 * @param {AbortSignal} signal
 * @param {Known} known
 */
export function bidForm(signal, known) {
  const path = `/auctions/${known.auction.id}/bids`;
  /**
   * The offer that the amount follows. There is none once the user takes the field, or while a bid's fate is unknown.
   * @type {number | undefined}
   */
  let chosen = 0;
  /**
   * The bid whose fate is unknown.
   * @type {Offer | undefined}
   */
  let doubtful;
  /**
   * Whether the message on show has stopped being true.
   * @type {(() => boolean) | undefined}
   */
  let isOutdated;
  /** When the amount last moved by itself, and when a finger came down on the button. */
  let [movedAt, pressedAt] = [-Infinity, Infinity];
  /** The bid that the button last offered to raise, and until when it did. */
  let raising = { paddle: 0, until: -Infinity };

  const amount = field(t`Your bid`, parseWhole, { name: "amount", inputmode: "numeric", enterkeyhint: "send" });
  const chips = OFFER_NAMES.map((name, index) => {
    const chip = button(name, () => choose(index), { class: "chip" });
    return { chip, value: chip.appendChild(h("strong")) };
  });
  const choices = h("div", { class: "chips", role: "group", "aria-label": t`Amounts` }, ...chips.map((it) => it.chip));
  const effect = h("p", { class: "hint" });
  const funds = topUp(lack);
  const recipient = recipientFields();
  const { element, send, say, clear } = form(t`Bid`, submit, choices, amount.element);
  element.append(effect, funds, recipient.element);

  async function submit() {
    const { auction, bid } = known;
    const [total, before, seenAt] = [amount.read(), chosen, Math.min(pressedAt, performance.now()) - REACTION_MS];
    pressedAt = Infinity;
    // A tap on "Raise" must not become a second bid if the first has just won.
    const paddle = raising.until > seenAt ? raising.paddle : undefined;
    const isAnother = paddle === undefined && bid?.status === "won";
    // A bidder's only bid must not slip into a round that they have not seen, nor a second one pass for a raise.
    const roundNumber = auction.mode === "single_bid" || isAnother ? auction.roundNumber : undefined;
    const offer = doubtful?.amount === total ? doubtful : { amount: total, roundNumber, paddle, ...recipient.read() };
    const isTooLate = paddle !== undefined && raising.until !== Infinity;
    const doubt = isAnother
      ? t`You have already won here. This is a new bid, for one more gift.`
      : movedAt > seenAt && !isTooLate && t`The price changed just as you pressed the button.`;
    // The amount stays as it is until its fate is known, so that another tap repeats this very request.
    chosen = isOutdated = undefined;
    try {
      if (doubt && offer !== doubtful) {
        const action = paddle ? t`Raise to ${total}` : t`Bid ${total}`;
        if (!(await ask({ title: `${action}?`, action }, doubt))) return choose(before);
      }
      doubtful = undefined;
      const accepted = await post(path, offer);
      raising = { paddle: accepted.paddle, until: Infinity };
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "outcome_unknown")) throw await refused(error, before);
      doubtful = offer;
      if (!settleDoubt()) throw error;
    }
    await catchUp();
    return placed(total);
  }

  /** What is offered next should follow from the answer, but a slow refresh must not hold the answer back. */
  function catchUp() {
    return Promise.race([refresh(known.auction.id).catch(ignore), pause(REACTION_MS)]);
  }

  /** The feed may show a bid whose answer was lost. This gives its amount if so. */
  function settleDoubt() {
    const offer = doubtful;
    if (!offer || activeBid(known)?.amount !== offer.amount) return undefined;
    doubtful = undefined;
    closeRequest(path, offer);
    return offer.amount;
  }

  /** @param {number} total */
  function placed(total) {
    choose(0);
    isOutdated = () => known.bid !== undefined && !activeBid(known);
    return t`Your bid of ${total} is in.`;
  }

  /**
   * @param {unknown} error
   * @param {number | undefined} before The offer that was chosen.
   */
  async function refused(error, before) {
    const code = error instanceof ApiError ? error.code : "";
    await catchUp();
    // The user is about to be told, so their next tap is no late raise.
    if (code === "bid_closed") raising.until = -Infinity;
    choose(before);
    const [stage, [enough]] = [stageOf(known), offers(known)];
    isOutdated = code === "insufficient_balance" ? () => !lack() : () => stageOf(known) !== stage;
    if (code !== "bid_too_low" && code !== "bid_too_high") return error;
    // The server names what it would take, which need not win.
    const { minAmount, maxAmount } = /** @type {ApiError} */ (error).problem;
    if (enough === undefined && isCapped(known.auction) && (minAmount || maxAmount)) {
      return new InputError(t`That is outside this auction's limits, and no allowed bid is sure to win this round.`);
    }
    return minAmount && enough && enough > minAmount
      ? new InputError(`${advice(error)} ${t`It takes ${enough} to win.`}`)
      : error;
  }

  /** @param {number | undefined} index */
  function choose(index) {
    chosen = index;
    clear();
    draw();
    movedAt = -Infinity;
  }

  function draw() {
    const mine = activeBid(known);
    if (mine && mine.paddle >= raising.paddle) raising = { paddle: mine.paddle, until: Infinity };
    else if ((known.bid?.paddle ?? 0) >= raising.paddle) raising.until = Math.min(raising.until, performance.now());

    const amounts = offers(known);
    chips.forEach(({ chip, value }, index) => {
      const offered = amounts[index];
      assign(chip, { "aria-pressed": String(index === chosen && !!offered), disabled: !offered });
      setText(value, offered ? whole(offered) : "—");
    });
    if (chosen !== undefined) follow(amounts[chosen]);

    const total = typedAmount();
    setText(send, total ? (mine ? t`Raise to ${total}` : t`Bid ${total}`) : mine ? t`Raise` : t`Bid`);
    send.classList.toggle("primary", !(mine?.winning && chosen === 0));
    setText(effect, effectOf(known, total));
    funds.hidden = !lack();
    recipient.element.hidden = !known.auction.allowRecipient;
  }

  /** @param {number | undefined} offered */
  function follow(offered) {
    const text = offered ? whole(offered) : "";
    if (text === amount.input.value) return;
    if (amount.input.value !== "" || known.bid) movedAt = performance.now();
    amount.set(text);
    // After Enter, what is typed next replaces it.
    if (document.activeElement === amount.input) amount.input.select();
  }

  function lack() {
    const missing = (typedAmount() ?? 0) - (activeBid(known)?.amount ?? 0) - (store.wallet?.available ?? Infinity);
    return missing > 0 ? missing : undefined;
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
  amount.input.addEventListener("pointerdown", () => (chosen = undefined));
  amount.input.addEventListener("input", () => choose(undefined));
  send.addEventListener("pointerdown", () => (pressedAt = performance.now()));
  onChange(signal, () => {
    const settled = send.ariaBusy ? undefined : settleDoubt();
    if (settled) {
      say(placed(settled), "good");
      // The user may be about to send it again, as they were told to.
      movedAt = performance.now();
    }
    draw();
    if (!isOutdated?.()) return;
    isOutdated = undefined;
    clear();
  });
  choose(0);
  return element;
}

/**
 * What a refusal may depend on, other than the amount and the balance.
 * @param {Known} known
 */
function stageOf({ auction }) {
  return [auction.roundNumber, auction.paused, auction.priceToWin === null, store.wallet?.frozen].join();
}

/**
 * The place that a bid would take, and what it would hold.
 * @param {Known} known
 * @param {number | undefined} total
 */
function effectOf(known, total = 0) {
  const { minBid, maxBid, mode, giftsThisRound } = known.auction;
  const [mine, available] = [activeBid(known), store.wallet?.available ?? 0];
  const more = total - (mine?.amount ?? 0);
  const sentences = [];
  if (total >= (mine?.minAmount ?? minBid) && total <= (maxBid ?? Infinity)) {
    const { best, worst } = placeOf(known, total);
    const place = best === worst ? best : `${whole(best)}–${whole(worst)}`;
    const isWinning = worst <= giftsThisRound || total >= (offers(known)[0] ?? Infinity);
    sentences.push(isWinning ? t`Takes place ${place}, above the line.` : t`Takes place ${place}, below the line.`);
  }
  if (more > available) sentences.push(t`You are ${more - available} short.`);
  else if (more <= 0) sentences.push(t`You have ${available} available.`);
  else sentences.push(mine ? t`Holds ${more} more of your ${available}.` : t`Holds ${more} of your ${available}.`);
  if (mode === "single_bid") sentences.push(t`You get one bid.`);
  return sentences.join(" ");
}
