// The head of an auction's view: its picture, its name, the countdown and what is left.

import { onTick } from "../data/clock.js";
import { isRunning, onChange } from "../data/store.js";
import { assign, h, setText } from "../lib/dom.js";
import { whole } from "../lib/format.js";
import { art, hue } from "./art.js";
import { MODE_NAMES, roundText, STATUS_NAMES, timing } from "./phase.js";

/** @import { Known } from "../data/store.js" */

const URGENT_MS = 10_000;

/**
 * @param {AbortSignal} signal
 * @param {Known} known
 */
export function hero(signal, known) {
  const { collectionId, name, number, mode } = known.auction;
  const [status, label, time] = [h("span"), h("span"), h("strong", { role: "timer" })];
  const [round, gifts, bids, giftsLabel] = [h("dd"), h("dd"), h("dd"), h("dt")];
  const clock = h("div", { class: "clock" }, label, time);
  const progress = h("div", { class: "progress" });
  const element = h(
    "section",
    { class: "hero" },
    art(collectionId),
    h(
      "div",
      { class: "title" },
      h("p", {}, status, `No. ${number} · ${MODE_NAMES[mode]}`),
      h("h1", { dir: "auto" }, name),
    ),
    h(
      "dl",
      {},
      h("div", {}, h("dt", {}, "Round"), round),
      h("div", {}, giftsLabel, gifts),
      h("div", {}, h("dt", {}, "Bids"), bids),
    ),
    clock,
    progress,
  );
  element.style.setProperty("--hue", String(hue(collectionId)));

  function drawTime() {
    const { roundStartTs, roundEndTs, status } = known.auction;
    const now = timing(known.auction);
    const leftMs = status === "active" ? now?.leftMs : undefined;
    assign(clock, { hidden: !now, "data-urgent": leftMs !== undefined && leftMs < URGENT_MS });
    setText(label, now?.label ?? "");
    setText(time, now?.text ?? "");
    const share = (leftMs ?? 0) / Math.max((roundEndTs ?? 0) - (roundStartTs ?? 0), 1);
    progress.style.scale = `${Math.min(Math.max(share, 0), 1)} 1`;
  }

  onTick(signal, drawTime);
  onChange(signal, () => {
    const { auction } = known;
    const { giftsLeft, totalGifts } = auction;
    setText(assign(status, { class: `badge ${auction.status}` }), STATUS_NAMES[auction.status]);
    setText(round, roundText(auction));
    setText(giftsLabel, isRunning(auction) ? "Gifts left" : "Gifts won");
    setText(gifts, `${whole(isRunning(auction) ? giftsLeft : totalGifts - giftsLeft)} of ${whole(totalGifts)}`);
    setText(bids, whole(auction.acceptedBids));
    drawTime();
  });
  return element;
}
