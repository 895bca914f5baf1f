// Looks a user up: their wallet, bids, gifts and ledger.

import { get, getAll, userPath } from "../data/http.js";
import { session } from "../data/session.js";
import { h } from "../lib/dom.js";
import { dotted, moment } from "../lib/format.js";
import { money } from "../lib/icons.js";
import { parseText } from "../lib/parse.js";
import { t } from "../lib/text.js";
import { balances, caughtUp, history } from "../parts/account.js";
import { field } from "../parts/field.js";
import { form } from "../parts/form.js";
import { auctionLink, userAddress } from "../parts/links.js";
import { REFUND_REASONS } from "../parts/standing.js";
import { card, empty, loaded, newestFirst } from "../parts/states.js";
import { csvButton } from "./books.js";
import { rowButton, voidBid } from "./controls.js";
import { payments, walletControls } from "./payments.js";

/** @import { Bid } from "../data/types.js" */

/** @param {string} encodedId */
export function usersTab(encodedId) {
  // Unlike `decodeURIComponent`, this never throws on a mangled link.
  const userId = new URLSearchParams(`id=${encodedId.replace(/[+&]/g, encodeURIComponent)}`).get("id") ?? "";
  const sought = field(t`User id`, parseText, {
    name: "userId",
    value: userId,
    spellcheck: "false",
    autocapitalize: "off",
  });
  const lookUp = async () => {
    const id = sought.input.value === userId ? userId || sought.read() : sought.read();
    // An id that the server refuses is blamed on its field.
    await get(userPath(id, "wallet"));
    if (id === userId) await found?.reload();
    else location.hash = userAddress(id);
  };
  const found = userId === "" ? undefined : account(userId);
  const isOtherTyped = () => sought.input.value.trim() !== userId.trim();
  return h(
    "div",
    { class: "split" },
    h(
      "div",
      { class: "stack" },
      card(t`Look up a user`, form(t`Look up`, lookUp, sought.element).element),
      found && session.isService && payments(userId, isOtherTyped, found.reload),
    ),
    found?.element ?? empty(t`Enter a user id to see their wallet, bids, gifts and ledger.`),
  );
}

/** @param {string} userId */
function account(userId) {
  const reload = () => shown.reload();
  /** @type {ReturnType<typeof loaded>} */
  const shown = loaded(async () => {
    const wallet = await get(userPath(userId, "wallet"));
    const [placed, cards] = await Promise.all([bids(userId, reload), history(userId)]);
    return h(
      "div",
      { class: "stack" },
      h("h2", {}, t`Wallet of ${userId}`),
      balances(wallet),
      session.isService && walletControls(userId, wallet, reload),
      card(t`Bids`, placed),
      ...cards,
      csvButton(t`Ledger as CSV`, () => userPath(userId, "ledger"), `ledger-${userId}`),
    );
  });
  return shown;
}

/**
 * @param {string} userId
 * @param {() => Promise<void>} reload
 */
async function bids(userId, reload) {
  const list = await caughtUp(() => getAll(userPath(userId, "bids")));
  if (list.data.length === 0) return empty(t`No bids`);
  const rows = h("ul", { class: "rows" });
  const more = await newestFirst(rows, list, (/** @type {Bid} */ bid) => {
    const { auctionId, status, reason, rank, serial, paddle } = bid;
    const fate = {
      active: dotted(bid.winning ? t`Winning` : t`Outbid`, !!rank && t`Place ${rank}`),
      won: t`Won #${String(serial)}`,
      refunded: dotted(t`Refunded`, reason && REFUND_REASONS[reason]),
    }[status];
    const remove = () => voidBid(auctionId, userId, bid).then(reload);
    return h(
      "li",
      {},
      h("div", {}, auctionLink(auctionId), h("p", { class: "hint" }, dotted(fate, moment(bid.createdAt)))),
      money(bid.amount),
      session.isAdmin && status === "active" && rowButton(t`Void`, t`Paddle ${String(paddle)}`, remove),
    );
  });
  return h("div", {}, rows, more);
}
