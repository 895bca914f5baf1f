// What stands around every view: the navigation, the balance, word of a lost connection, and the languages.

import { session } from "../data/session.js";
import { settings, switchLanguage } from "../data/settings.js";
import { onChange, store } from "../data/store.js";
import { assign, button, h, setText } from "../lib/dom.js";
import { whole } from "../lib/format.js";
import { money } from "../lib/icons.js";
import { language, t } from "../lib/text.js";

const CONNECTION_NOTES = {
  connecting: "",
  live: "",
  polling: t`Live updates are down. Reconnecting, and refreshing every few seconds meanwhile.`,
  offline: t`The server cannot be reached, so this page may be out of date. Reconnecting…`,
};

/** @param {HTMLElement} main */
export function header(main) {
  const balance = money();
  const auctions = h("a", { href: "#/" }, t`Auctions`);
  const own = session.isOperator
    ? h("a", { href: "#/console" }, t`Console`)
    : h("a", { href: "#/wallet", class: "purse" }, h("span", {}, t`Wallet`), balance);
  const connection = h("p", { class: "connection", role: "status" });

  const markCurrent = () => {
    const isOwn = location.hash.startsWith(own.hash);
    assign(own, { "aria-current": isOwn && "true" });
    assign(auctions, { "aria-current": !isOwn && "true" });
  };
  markCurrent();
  addEventListener("hashchange", markCurrent);
  onChange(undefined, () => {
    setText(balance, store.wallet ? whole(store.wallet.available) : "");
    setText(connection, CONNECTION_NOTES[store.connection]);
  });
  return h(
    "header",
    { class: "top" },
    h(
      "div",
      { class: "bar" },
      button(t`Skip to content`, () => main.focus(), { class: "button skip" }),
      h("a", { href: "#/", class: "brand" }, h("img", { src: "assets/icon.svg", alt: "" }), h("span", {}, "Outcry")),
      session.isGuest && h("span", { class: "badge" }, t`Play money`),
      session.token && h("nav", { "aria-label": t`Main` }, auctions, own),
    ),
    connection,
  );
}

export function footer() {
  const choices = ["en", ...settings.translations].map((code) => {
    const name = new Intl.DisplayNames(code, { type: "language" }).of(code) ?? code;
    const isCurrent = code === language.locale.language;
    return button(name, () => switchLanguage(code), { class: "chip", lang: code, "aria-pressed": String(isCurrent) });
  });
  return h("footer", {}, choices.length > 1 && h("div", { role: "group", "aria-label": t`Language` }, ...choices));
}
