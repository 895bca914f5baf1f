// The bidder's own wallet.

import { endSession, session } from "../data/session.js";
import { onChange, store } from "../data/store.js";
import { button, h, setTitle } from "../lib/dom.js";
import { account } from "../parts/account.js";

/** @param {AbortSignal} signal */
export function walletView(signal) {
  const { element, reload } = account(session.userId);
  let shown = store.wallet?.version;
  onChange(signal, () => {
    if (shown !== store.wallet?.version) void reload();
    shown = store.wallet?.version;
  });
  setTitle("Wallet");
  return h("div", { class: "narrow" }, accountHeading("Wallet"), element);
}

/**
 * A view's heading, with who is signed in and the way out.
 * @param {string} title
 */
export function accountHeading(title) {
  const who = h("p", { class: "hint" }, "Signed in as ", h("bdi", {}, session.userId));
  const leave = button(session.isGuest ? "Start over" : "Sign out", () => endSession());
  return h("div", { class: "heading" }, h("div", {}, h("h1", {}, title), who), leave);
}
