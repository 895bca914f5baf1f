// The way to more money: the host's own, or else the operator's page.

import { host } from "../data/host.js";
import { session } from "../data/session.js";
import { settings } from "../data/settings.js";
import { button, h, setText } from "../lib/dom.js";
import { t } from "../lib/text.js";
import { advice } from "./advice.js";

/** @param {() => number | undefined} lack What the bid lacks, if this is for a bid. */
export function topUp(lack) {
  const failure = h("p", { class: "message bad", role: "alert" });
  async function askHost() {
    setText(failure, "");
    try {
      await host?.topUp?.(lack());
    } catch (error) {
      setText(failure, advice(error));
    }
  }
  const without = session.isGuest
    ? t`For new play money, start over in the wallet.`
    : t`To add funds, ask the operator.`;
  const way = host?.topUp
    ? button(t`Top up`, askHost)
    : settings.topUpUrl
      ? h("a", { class: "button", href: settings.topUpUrl, target: "_blank", rel: "noopener" }, t`Top up`)
      : h("p", { class: "hint" }, without);
  return h("div", { class: "top-up" }, way, failure);
}
