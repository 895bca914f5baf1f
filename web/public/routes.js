// Shows the view that the address's fragment names.

import { startFeed } from "./data/feed.js";
import { isTokenLink, notePlace, session } from "./data/session.js";
import { h } from "./lib/dom.js";
import { t } from "./lib/text.js";
import { startNotices } from "./parts/notices.js";
import { rounds } from "./parts/rounds.js";
import { empty } from "./parts/states.js";
import { auctionView, visitorSide } from "./views/auction.js";
import { auctionsView, liveView, pastView } from "./views/auctions.js";
import { footer, header } from "./views/shell.js";
import { signInView } from "./views/sign-in.js";
import { accountHeading, walletView } from "./views/wallet.js";

// Each loads only their own part. They do so now, since a module that failed to load in an outage stays failed.
const operator = session.isOperator ? await import("./console/console.js") : undefined;
const bidder = session.token && !operator ? await import("./parts/bid-panel.js") : undefined;
const side = operator?.operatorSide ?? { ...visitorSide, ...(bidder && { panel: bidder.bidPanel, winners: rounds }) };

/** @typedef {[RegExp, (signal: AbortSignal, ...groups: string[]) => HTMLElement]} Route */

/**
 * A view's signal aborts when the visitor leaves it. The other arguments are its pattern's groups.
 * @type {Route[]}
 */
const ROUTES = [
  [/^#\/auctions\/([0-9a-f]{24})\/?$/i, (signal, id) => auctionView(signal, id.toLowerCase(), side)],
  .../** @type {Route[]} */ (session.token ? [] : [[/^/, signInView]]),
  [/^(#\/?|#\/sign-in)?$/, auctionsView],
  [/^#\/live$/, liveView],
  [/^#\/past$/, pastView],
  [/^#\/wallet$/, walletView],
  [/^#\/console\/?([a-z-]*)\/?(.*)$/, operator?.consoleView ?? closedConsole],
];

/** @param {HTMLElement} main */
export function start(main) {
  let visit = new AbortController();
  const show = () => {
    visit.abort();
    visit = new AbortController();
    notePlace();
    main.replaceChildren(view(visit.signal));
  };
  main.tabIndex = -1;
  main.before(header(main));
  main.after(footer());
  startNotices();
  startFeed();
  addEventListener("hashchange", () => {
    if (isTokenLink()) return;
    show();
    scrollTo(0, 0);
    // Or a screen reader would stay on a link that is gone.
    main.focus({ preventScroll: true });
  });
  show();
}

/** @param {AbortSignal} signal */
function view(signal) {
  // Mail and chat programs add their own parameters to a link's end.
  const address = location.hash.replace(/\?.*/, "");
  for (const [pattern, build] of ROUTES) {
    const match = pattern.exec(address);
    if (match) return build(signal, ...match.slice(1));
  }
  const back = h("a", { href: "#/" }, t`See the auctions`);
  return h("div", {}, h("h1", {}, t`No such page`), empty(t`Check the link.`, back));
}

function closedConsole() {
  return h("div", {}, accountHeading(t`Console`), empty(t`This is for operators. Sign in with an admin token.`));
}
