// One user's balances, gifts and statement. A bidder sees their own, and an operator anyone's.

import { collectionLabel } from "../data/catalog.js";
import { get, getAll, pause, userPath, withQuery } from "../data/http.js";
import { h, setText } from "../lib/dom.js";
import { dotted, moment, whole } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { t } from "../lib/text.js";
import { art } from "./art.js";
import { auctionLink } from "./links.js";
import { REFUND_REASONS } from "./standing.js";
import { card, empty, figures, newestFirst, ROWS_A_PAGE, showMore, table } from "./states.js";

/** @import { Award, LedgerEntry, List, Wallet } from "../data/types.js" */

/** What each entry is called, and what it does to the available balance. */
const ENTRIES = {
  DEPOSIT: [t`Deposit`, "+"],
  WITHDRAWAL: [t`Withdrawal`, "−"],
  LOCK: [t`Held for a bid`, "−"],
  RELEASE: [t`Released: bid refused`, "+"],
  CAPTURE: [t`Paid for gift`, ""],
  REFUND: [t`Refund`, "+"],
  CHARGEBACK: [t`Chargeback`, "−"],
  REVERSAL: [t`Repaid for revoked gift`, "+"],
};

/** @param {Wallet} wallet */
export function balances({ available, locked, spent, debt, frozen }) {
  const warning = (/** @type {string} */ text) => h("p", { class: "verdict bad" }, icon("lock"), text);
  return h(
    "div",
    {},
    figures([
      [t`Available`, available],
      [t`Held in bids`, locked],
      [t`Spent`, spent],
    ]),
    frozen && warning(t`This wallet is frozen, so it cannot bid or withdraw.`),
    debt > 0 && warning(t`It owes ${debt} after a chargeback. Whatever comes in repays that first.`),
  );
}

/**
 * @param {string} userId
 * @returns {Promise<HTMLElement[]>} The cards of the gifts and of the statement.
 */
export async function history(userId) {
  const [won, entries] = await Promise.all([gifts(userId), statement(userId)]);
  return [card(t`Gifts`, won), card(t`Statement`, entries)];
}

/** @param {string} userId */
async function gifts(userId) {
  /** @type {List<Award>} */
  const list = await caughtUp(() => getAll(userPath(userId, "gifts")));
  if (list.data.length === 0) return empty(t`No gifts yet.`);
  const shelf = h("ul", { class: "gifts" });
  const more = await newestFirst(shelf, list, (award) => {
    const name = h("bdi", {}, t`Gift`);
    void collectionLabel(award.collectionId).then((collection) => collection && setText(name, collection.name));
    const link = h(
      "a",
      { href: `#/auctions/${award.auctionId}` },
      art(award.collectionId),
      h("strong", {}, name, ` #${award.serial}`),
      h("span", { class: "hint" }, origin(award, userId)),
      award.note && h("q", { class: "hint", dir: "auto" }, award.note),
      award.revoked && h("span", { class: "badge bad" }, t`Revoked`),
    );
    return h("li", {}, link);
  });
  return h("div", {}, shelf, more);
}

/**
 * @param {Award} award
 * @param {string} owner Whose list it is in: the payer's, or the recipient's.
 */
function origin({ userId, recipient, amount }, owner) {
  if (recipient === owner && userId !== owner) return userId ? t`From ${userId}` : t`From someone who is not named`;
  return dotted(t`Won for ${amount}`, recipient !== owner && recipient && t`A gift for ${recipient}`);
}

/** @param {string} userId */
async function statement(userId) {
  const body = h("tbody");
  let [cursor, isWhole] = ["", true];
  const more = await showMore(body, async () => {
    const path = withQuery(userPath(userId, "ledger"), { order: "newest", limit: ROWS_A_PAGE, cursor });
    /** @type {List<LedgerEntry>} */
    const { data, nextCursor, complete } = await caughtUp(() => get(path));
    isWhole &&= complete !== false;
    cursor = nextCursor ?? "";
    return { rows: data.map(entryRow), hasMore: nextCursor !== null };
  });
  if (isWhole && body.children.length === 0) return empty(t`No money has moved yet.`);
  const late =
    !isWhole &&
    h("p", { class: "hint" }, t`The latest entries are still being written. The balances above include them.`);
  return h("div", {}, late, table([t`No.`, t`Entry`, t`Amount`], body), more);
}

/** @param {LedgerEntry} entry */
function entryRow({ number, type, amount, auctionId, serial, time, reason, actor }) {
  const [name, sign] = ENTRIES[type];
  const why = reason && h("p", { class: "hint" }, REFUND_REASONS[reason]);
  const context = h(
    "p",
    { class: "hint" },
    auctionId && auctionLink(auctionId),
    auctionId && " · ",
    h("time", {}, moment(time)),
    actor && ` · ${actor}`,
  );
  return h(
    "tr",
    {},
    h("td", { class: "hint" }, whole(number)),
    h("td", {}, h("strong", {}, serial ? `${name} #${serial}` : name), why, context),
    h("td", { class: `end amount ${sign === "+" ? "gain" : ""}` }, sign + whole(amount)),
  );
}

/**
 * History trails the wallet, usually by a moment. This gives it that moment.
 * @param {() => Promise<List<any>>} read
 */
export async function caughtUp(read) {
  let list = await read();
  for (const waitMs of [250, 500, 1000]) {
    if (list.complete !== false) break;
    await pause(waitMs);
    list = await read();
  }
  return list;
}
