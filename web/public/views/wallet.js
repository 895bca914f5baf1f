// The bidder's own wallet.

import { host } from "../data/host.js";
import { get, userPath } from "../data/http.js";
import { endSession, session } from "../data/session.js";
import { onChange, store } from "../data/store.js";
import { button, h, setTitle } from "../lib/dom.js";
import { t } from "../lib/text.js";
import { balances, history } from "../parts/account.js";
import { loaded } from "../parts/states.js";
import { topUp } from "../parts/top-up.js";

/** @param {AbortSignal} signal */
export function walletView(signal) {
  const funds = topUp(() => undefined);
  const { element, reload } = loaded(async () => {
    const wallet = await get(userPath(session.userId, "wallet"));
    const cards = await history(session.userId);
    return h("div", { class: "stack" }, balances(wallet), funds, await host?.walletCard?.(), ...cards);
  });
  let shown = store.wallet?.version;
  onChange(signal, () => {
    if (shown !== store.wallet?.version) void reload();
    shown = store.wallet?.version;
  });
  setTitle(t`Wallet`);
  return h("div", { class: "narrow" }, accountHeading(t`Wallet`), element);
}

/**
 * A view's heading, with who is signed in and the way out.
 * @param {string} title
 */
export function accountHeading(title) {
  const who = h("p", { class: "hint" }, t`Signed in as ${session.userId}`);
  const leave = !host && button(session.isGuest ? t`Start over` : t`Sign out`, () => endSession());
  return h("div", { class: "heading" }, h("div", {}, h("h1", {}, title), who), leave);
}
