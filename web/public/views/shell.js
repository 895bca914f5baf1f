// What stands above every view: the navigation, the balance, and word of a lost connection.

import { session } from "../data/session.js";
import { onChange, store } from "../data/store.js";
import { assign, button, h, setText } from "../lib/dom.js";
import { whole } from "../lib/format.js";
import { money } from "../lib/icons.js";

const CONNECTION_NOTES = {
  connecting: "",
  live: "",
  polling: "Live updates are down. Reconnecting, and refreshing every few seconds meanwhile.",
  offline: "The server cannot be reached, so this page may be out of date. Reconnecting…",
};

/** @param {HTMLElement} main */
export function shell(main) {
  const balance = money();
  const auctions = h("a", { href: "#/" }, "Auctions");
  const own = session.isOperator
    ? h("a", { href: "#/console" }, "Console")
    : h("a", { href: "#/wallet", class: "purse" }, h("span", {}, "Wallet"), balance);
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
      button("Skip to content", () => main.focus(), { class: "button skip" }),
      h("a", { href: "#/", class: "brand" }, h("img", { src: "/assets/icon.svg", alt: "" }), h("span", {}, "Outcry")),
      session.isGuest && h("span", { class: "badge" }, "Play money"),
      h("nav", { "aria-label": "Main" }, auctions, own),
    ),
    connection,
  );
}
