// The operator's console: its tabs, and which of them a token may use. Bidders never load it.

import { session } from "../data/session.js";
import { h, setTitle } from "../lib/dom.js";
import { t } from "../lib/text.js";
import { accountHeading } from "../views/wallet.js";
import { booksTab } from "./books.js";
import { collectionsTab } from "./collections.js";
import { editAuctionTab, newAuctionTab } from "./editor.js";
import { overviewTab } from "./overview.js";
import { usersTab } from "./users.js";

export { operatorSide } from "./auction.js";

/** @type {{path: string, name: string, needsAdmin?: true, build: (argument: string, signal: AbortSignal) => HTMLElement}[]} */
const TABS = [
  { path: "", name: t`Overview`, build: (_, signal) => overviewTab(signal) },
  { path: "new", name: t`New auction`, needsAdmin: true, build: newAuctionTab },
  { path: "edit", name: t`Edit auction`, needsAdmin: true, build: editAuctionTab },
  { path: "collections", name: t`Collections`, build: collectionsTab },
  { path: "users", name: t`Users`, build: usersTab },
  { path: "books", name: t`Books`, build: booksTab },
];

/**
 * @param {AbortSignal} signal
 * @param {string} path
 * @param {string} argument Still percent-encoded.
 */
export function consoleView(signal, path, argument) {
  const tabs = TABS.filter((tab) => session.isAdmin || !tab.needsAdmin);
  const current = tabs.find((tab) => tab.path === path) ?? tabs[0];
  setTitle(current.name);
  const links = tabs
    .filter((tab) => tab.path !== "edit" || tab === current)
    .map((tab) => h("a", { href: `#/console/${tab.path}`, "aria-current": tab === current && "page" }, tab.name));
  const navigation = h("nav", { class: "tabs", "aria-label": t`Console` }, ...links);
  const heading = accountHeading(session.isService ? t`Console` : t`Console, read-only`);
  return h("div", {}, heading, navigation, current.build(argument, signal));
}
