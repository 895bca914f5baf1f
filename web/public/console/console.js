// The operator's console: its tabs, and which of them a token may use.

import { session } from "../data/session.js";
import { h, setTitle } from "../lib/dom.js";
import { empty } from "../parts/states.js";
import { accountHeading } from "../views/wallet.js";
import { collectionsTab } from "./collections.js";
import { newAuctionTab } from "./new-auction.js";
import { overviewTab } from "./overview.js";
import { usersTab } from "./users.js";

/** @type {{path: string, name: string, needsAdmin: boolean, build: (signal: AbortSignal, argument: string) => HTMLElement}[]} */
const TABS = [
  { path: "", name: "Overview", needsAdmin: false, build: overviewTab },
  { path: "new", name: "New auction", needsAdmin: true, build: newAuctionTab },
  { path: "collections", name: "Collections", needsAdmin: true, build: collectionsTab },
  { path: "users", name: "Users", needsAdmin: false, build: usersTab },
];

/**
 * @param {AbortSignal} signal
 * @param {string} path
 * @param {string} argument Still percent-encoded.
 */
export function consoleView(signal, path, argument) {
  const tabs = TABS.filter((tab) => (tab.needsAdmin ? session.isAdmin : session.isOperator));
  const current = tabs.find((tab) => tab.path === path) ?? tabs.at(0);
  setTitle(current?.name ?? "Console");
  if (!current)
    return h("div", {}, accountHeading("Console"), empty("This is for operators. Sign in with an admin token."));
  const links = tabs.map((tab) =>
    h("a", { href: `#/console/${tab.path}`, "aria-current": tab === current && "page" }, tab.name),
  );
  const navigation = h("nav", { class: "tabs", "aria-label": "Console" }, ...links);
  return h("div", {}, accountHeading("Console"), navigation, current.build(signal, argument));
}
