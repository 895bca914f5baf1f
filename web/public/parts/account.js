// One user's balances, gifts and statement. A bidder sees their own, and an operator anyone's.

import { collectionLabel } from "../data/catalog.js";
import { get, getAll, pause, userPath } from "../data/http.js";
import { h, setText } from "../lib/dom.js";
import { moment, whole } from "../lib/format.js";
import { art } from "./art.js";
import { auctionLink } from "./links.js";
import { card, empty, figures, loaded, newestFirst, showMore, table } from "./states.js";

/** @import { Award, LedgerEntry, List, Wallet } from "../data/types.js" */

const ENTRIES_A_PAGE = 25;

/** What each entry is called, and what it does to the available balance. */
const ENTRIES = {
  DEPOSIT: ["Deposit", "+"],
  WITHDRAWAL: ["Withdrawal", "−"],
  LOCK: ["Held for a bid", "−"],
  RELEASE: ["Released: bid refused", "+"],
  CAPTURE: ["Paid for gift", ""],
  REFUND: ["Refund", "+"],
};

/**
 * @param {string} userId
 * @returns {{element: HTMLElement, reload: () => Promise<void>}}
 */
export function account(userId) {
  return loaded(async () => {
    /** @type {Wallet} */
    const wallet = await get(userPath(userId, "wallet"));
    const [won, entries] = await Promise.all([gifts(userId), statement(userId, wallet.version)]);
    return h(
      "div",
      { class: "stack" },
      figures([
        ["Available", wallet.available],
        ["Held in bids", wallet.locked],
        ["Spent", wallet.spent],
      ]),
      card("Gifts", won),
      card("Statement", entries),
    );
  });
}

/** @param {string} userId */
async function gifts(userId) {
  /** @type {List<Award>} */
  const list = await caughtUp(() => getAll(userPath(userId, "gifts")));
  if (list.data.length === 0) return empty("No gifts yet.");
  const shelf = h("ul", { class: "gifts" });
  const more = await newestFirst(shelf, list, ({ auctionId, collectionId, serial, amount }) => {
    const name = h("bdi", {}, "Gift");
    void collectionLabel(collectionId).then((collection) => collection && setText(name, collection.name));
    const caption = [h("strong", {}, name, ` #${serial}`), h("span", { class: "hint" }, `Won for ${whole(amount)}`)];
    return h("li", {}, h("a", { href: `#/auctions/${auctionId}` }, art(collectionId), ...caption));
  });
  return h("div", {}, shelf, more);
}

/**
 * Entries are numbered from 1 to the wallet's version, so the latest can be asked for directly.
 * @param {string} userId
 * @param {number} entryCount
 */
async function statement(userId, entryCount) {
  if (entryCount === 0) return empty("No money has moved yet.");
  const body = h("tbody");
  let end = entryCount;
  let isWhole = true;
  const more = await showMore(body, async () => {
    const offset = Math.max(end - ENTRIES_A_PAGE, 0);
    /** @type {List<LedgerEntry>} */
    const { data } = await caughtUp(() => get(`${userPath(userId, "ledger")}&offset=${offset}&limit=${end - offset}`));
    isWhole &&= data.length === end - offset;
    end = offset;
    return { rows: data.reverse().map(entryRow), hasMore: offset > 0 };
  });
  const late =
    !isWhole &&
    h("p", { class: "hint" }, "The latest entries are still being written. The balances above include them.");
  return h("div", {}, late, table(["No.", "Entry", ">Amount"], body), more);
}

/** @param {LedgerEntry} entry */
function entryRow({ number, type, amount, auctionId, serial, time }) {
  const [name, sign] = ENTRIES[type];
  const context = h(
    "p",
    { class: "hint" },
    auctionId && auctionLink(auctionId),
    auctionId && " · ",
    h("time", {}, moment(time)),
  );
  return h(
    "tr",
    {},
    h("td", { class: "hint" }, whole(number)),
    h("td", {}, h("strong", {}, serial ? `${name} #${serial}` : name), context),
    h("td", { class: `end amount ${sign === "+" ? "gain" : ""}` }, sign + whole(amount)),
  );
}

/**
 * History trails the wallet, usually by a moment. This gives it that moment.
 * @param {() => Promise<List<any>>} read
 */
async function caughtUp(read) {
  let list = await read();
  for (const waitMs of [250, 500, 1000]) {
    if (list.complete !== false) break;
    await pause(waitMs);
    list = await read();
  }
  return list;
}
