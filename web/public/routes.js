// Shows the view that the address's fragment names.

import { consoleView } from "./console/console.js";
import { resumeSession } from "./data/session.js";
import { h } from "./lib/dom.js";
import { empty } from "./parts/states.js";
import { auctionView } from "./views/auction.js";
import { auctionsView, liveView, pastView } from "./views/auctions.js";
import { walletView } from "./views/wallet.js";

/**
 * A view's signal aborts when the visitor leaves it. The other arguments are its pattern's groups.
 * @type {[RegExp, (signal: AbortSignal, ...groups: string[]) => HTMLElement][]}
 */
const ROUTES = [
  [/^(#\/?)?$/, auctionsView],
  [/^#\/live$/, liveView],
  [/^#\/past$/, pastView],
  [/^#\/auctions\/([0-9a-f]{24})\/?$/i, auctionView],
  [/^#\/wallet$/, walletView],
  [/^#\/console\/?([a-z-]*)\/?(.*)$/, consoleView],
];

/** @param {HTMLElement} main */
export function startRoutes(main) {
  let visit = new AbortController();
  const show = () => {
    visit.abort();
    visit = new AbortController();
    main.replaceChildren(view(visit.signal));
  };
  main.tabIndex = -1;
  addEventListener("hashchange", () => {
    if (new URLSearchParams(location.hash.slice(1)).has("token")) {
      resumeSession();
      location.reload();
      return;
    }
    show();
    scrollTo(0, 0);
    // Or a screen reader would stay on a link that is gone.
    main.focus({ preventScroll: true });
  });
  show();
}

/** @param {AbortSignal} signal */
function view(signal) {
  for (const [pattern, build] of ROUTES) {
    const match = pattern.exec(location.hash);
    if (match) return build(signal, ...match.slice(1));
  }
  return h(
    "div",
    {},
    h("h1", {}, "No such page"),
    empty("Check the link.", h("a", { href: "#/" }, "See the auctions")),
  );
}
