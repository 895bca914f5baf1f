// Links to an auction and to a user.

import { auctionName } from "../data/catalog.js";
import { h, setText } from "../lib/dom.js";
import { t } from "../lib/text.js";

/** @param {string} id */
export function auctionLink(id) {
  const link = h("a", { href: `#/auctions/${id}`, dir: "auto" }, t`Auction`);
  void auctionName(id).then((name) => name && setText(link, name));
  return link;
}

/** @param {string} userId */
export function userAddress(userId) {
  return `#/console/users/${encodeURIComponent(userId)}`;
}

/** @param {string} userId */
export function userLink(userId) {
  return h("a", { href: userAddress(userId), dir: "auto" }, userId);
}
