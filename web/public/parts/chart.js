// The price to win over time, since this page first saw the auction.

import { onTick, serverNow } from "../data/clock.js";
import { assign, h, setText, svg } from "../lib/dom.js";
import { countdown, whole } from "../lib/format.js";
import { t } from "../lib/text.js";
import { card } from "./states.js";

/** @import { Known } from "../data/store.js" */

/** The drawing is 100 by 100, and stretched to fit. The lowest and highest price stand at these heights. */
const [BOTTOM, TOP] = [88, 10];
const SHORTEST_SPAN_MS = 15_000;

/**
 * @param {AbortSignal} signal
 * @param {Known} known
 */
export function chart(signal, known) {
  const [area, line] = [svg("path", { class: "area" }), svg("path", { class: "curve" })];
  const grid = svg("path", { class: "grid", d: `M0 ${TOP}H100M0 ${(TOP + BOTTOM) / 2}H100M0 ${BOTTOM}H100` });
  const head = svg("path", { class: "head" });
  const plot = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img" }, grid, area, line, head);
  const [highest, lowest, since] = [h("span"), h("span"), h("span")];
  const element = card(
    t`Price over time`,
    h(
      "div",
      { class: "chart" },
      plot,
      h("div", { class: "prices", "aria-hidden": "true" }, highest, lowest),
      h("div", { class: "times", "aria-hidden": "true" }, since, h("span", {}, t`now`)),
    ),
  );

  function draw() {
    const { prices, auction } = known;
    element.hidden = auction.status !== "active" || prices.length === 0;
    if (element.hidden) return;
    const now = serverNow();
    const spanMs = Math.max(now - prices[0].time, SHORTEST_SPAN_MS);
    const amounts = prices.map(({ price }) => price);
    const high = Math.max(...amounts);
    const low = amounts.some((price) => price < high) ? Math.min(...amounts) : 0;
    const x = (/** @type {number} */ time) => Math.min(100 - (100 * (now - time)) / spanMs, 100).toFixed(2);
    const y = (/** @type {number} */ price) => (BOTTOM + ((TOP - BOTTOM) * (price - low)) / (high - low)).toFixed(2);

    const [first, last] = [prices[0], amounts[amounts.length - 1]];
    const steps = `M${x(first.time)} ${y(first.price)}${prices.map(({ time, price }) => `H${x(time)}V${y(price)}`).join("")}H100`;
    assign(line, { d: steps });
    assign(area, { d: `${steps}V100H${x(first.time)}Z` });
    assign(head, { d: `M100 ${y(last)}h0` });
    assign(plot, { "aria-label": t`The price to win went from ${first.price} to ${last}.` });
    setText(highest, whole(high));
    setText(lowest, whole(low));
    setText(since, t`${countdown(spanMs)} ago`);
  }

  onTick(signal, draw);
  draw();
  return element;
}
