// The head of an auction's view: its picture, its name, the countdown and what is left.

import { collectionLabel } from "../data/catalog.js";
import { onTick } from "../data/clock.js";
import { isRunning, onChange } from "../data/store.js";
import { assign, h, setText, setTitle } from "../lib/dom.js";
import { dotted, whole } from "../lib/format.js";
import { t } from "../lib/text.js";
import { art, hue } from "./art.js";
import { dateText, drawStatus, EXTENSION_REASONS, MODE_NAMES, roundText, timing } from "./phase.js";
import { card } from "./states.js";

/** @import { Known } from "../data/store.js" */

const URGENT_MS = 10_000;

/**
 * @param {AbortSignal} signal
 * @param {Known} known
 */
export function hero(signal, known) {
  const { collectionId } = known.auction;
  const [name, facts] = [h("h1", { dir: "auto" }), h("span")];
  const [status, label, time] = [h("span"), h("span"), h("strong", { role: "timer" })];
  const [round, gifts, bids, giftsLabel] = [h("dd"), h("dd"), h("dd"), h("dt")];
  const clock = h("div", { class: "clock" }, label, time);
  const progress = h("div", { class: "progress" });
  const element = h(
    "section",
    { class: "hero" },
    art(collectionId),
    h("div", { class: "title" }, h("p", {}, status, facts), name),
    h(
      "dl",
      {},
      h("div", {}, h("dt", {}, t`Round`), round),
      h("div", {}, giftsLabel, gifts),
      h("div", {}, h("dt", {}, t`Bids`), bids),
    ),
    clock,
    progress,
  );
  element.style.setProperty("--hue", String(hue(collectionId)));

  function drawTime() {
    const { roundStartTs, roundEndTs, status } = known.auction;
    const now = timing(known.auction);
    const leftMs = status === "active" ? now?.leftMs : undefined;
    assign(clock, { hidden: !now, "data-urgent": leftMs !== undefined && leftMs < URGENT_MS && !known.auction.paused });
    setText(label, now?.label ?? "");
    setText(time, now?.text ?? "");
    const share = (leftMs ?? 0) / Math.max((roundEndTs ?? 0) - (roundStartTs ?? 0), 1);
    progress.style.scale = `${Math.min(Math.max(share, 0), 1)} 1`;
  }

  onTick(signal, drawTime);
  onChange(signal, () => {
    const { auction } = known;
    const { giftsLeft, totalGifts } = auction;
    if (name.textContent !== auction.name) setTitle(auction.name);
    setText(name, auction.name);
    drawStatus(status, auction);
    setText(facts, dotted(t`No. ${String(auction.number)}`, latestFact(known)));
    setText(round, roundText(auction));
    setText(giftsLabel, isRunning(auction) ? t`Gifts left` : t`Gifts won`);
    setText(gifts, t`${isRunning(auction) ? giftsLeft : totalGifts - giftsLeft} of ${totalGifts}`);
    setText(bids, whole(auction.acceptedBids));
    drawTime();
  });
  return element;
}

/**
 * The auction's own description, or else its collection's.
 * @param {AbortSignal} signal
 * @param {Known} known
 */
export function description(signal, known) {
  const text = h("p", { class: "prose", dir: "auto" });
  const element = card(t`About`, text);
  let inherited = "";
  const draw = () => {
    setText(text, known.auction.description || inherited);
    element.hidden = text.textContent === "";
  };
  void collectionLabel(known.auction.collectionId).then((collection) => {
    inherited = collection?.description ?? "";
    draw();
  });
  onChange(signal, draw);
  return element;
}

/** @param {Known} known */
function latestFact({ auction, extended }) {
  if (auction.status !== "active") return dateText(auction);
  if (extended?.roundNumber === auction.roundNumber) return EXTENSION_REASONS[extended.reason];
  return auction.extensions > 0 ? t`Round extended` : MODE_NAMES[auction.mode];
}
