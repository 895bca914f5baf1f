// The log of operators' actions, and lists as files for a spreadsheet.

import { collectionLabel } from "../data/catalog.js";
import { serverNow } from "../data/clock.js";
import { getAll, getCsv, withQuery } from "../data/http.js";
import { h, setText } from "../lib/dom.js";
import { dotted, moment, UNITS_MS, whole } from "../lib/format.js";
import { t } from "../lib/text.js";
import { field, FieldError, group, select } from "../parts/field.js";
import { form } from "../parts/form.js";
import { auctionLink, userLink } from "../parts/links.js";
import { card, empty, loaded, newestFirst } from "../parts/states.js";

/**
 * @typedef {{type: keyof typeof ACTIONS, time: number, actor: string, reason?: string, amount?: number, serial?: number}
 *   & {auctionId?: string, collectionId?: string, userId?: string}} Action
 */

const ACTIONS = {
  auction_created: t`Auction created`,
  auction_edited: t`Auction edited`,
  auction_paused: t`Auction paused`,
  auction_resumed: t`Auction resumed`,
  auction_cancelled: t`Auction cancelled`,
  collection_created: t`Collection created`,
  collection_edited: t`Collection edited`,
  user_frozen: t`Wallet frozen`,
  user_unfrozen: t`Wallet unfrozen`,
  bid_voided: t`Bid voided`,
  chargeback: t`Chargeback`,
  award_revoked: t`Gift revoked`,
};

/** A browser has begun to save a file long before this. */
const FILE_LIFE_MS = 60_000;

export function booksTab() {
  return h("div", { class: "split" }, ledger(), log());
}

/**
 * @param {string} label
 * @param {() => string} path
 * @param {string} name The file's.
 * @param {...HTMLElement} fields
 */
export function csvButton(label, path, name, ...fields) {
  const save = async () => {
    const href = URL.createObjectURL(await getCsv(path()));
    h("a", { href, download: `${name}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), FILE_LIFE_MS);
  };
  const { element, send } = form(label, save, ...fields);
  send.classList.remove("primary");
  return element;
}

function ledger() {
  // Local midnights, since a day is not always 24 hours long.
  const day = (/** @type {string} */ label, /** @type {number} */ later) =>
    field(label, (typed) => new Date(`${typed}T00:00`).setHours(24 * later), { type: "date" });
  const [first, last] = [day(t`First day`, 0), day(t`Last day`, 1)];
  const path = () => {
    const [from, to] = [first.readOptional(), last.readOptional()];
    if (from && to && from >= to) throw new FieldError(t`This must not be before the first day.`, last.input);
    return withQuery("/ledger", { from, to });
  };
  const period = group(t`Period, in your local time (optional)`, first, last);
  return card(t`Everyone's ledger`, csvButton(t`Ledger as CSV`, path, "ledger", period));
}

function log() {
  const periods = [1, 7, 30, 365].map(
    (days) => /** @type {[string, string]} */ ([String(days), t`${days} {day|days}`]),
  );
  const period = select(t`Look back`, "period", [...periods, ["", t`To the start`]]);
  const { element, reload } = loaded(async () => {
    const from = period.input.value && String(Math.round(serverNow() - Number(period.input.value) * UNITS_MS.day));
    const list = await getAll("/events", { types: Object.keys(ACTIONS).join(), from });
    if (list.data.length === 0) return empty(t`Nothing was done in that time.`);
    list.data.sort((one, other) => one.time - other.time);
    const rows = h("ul", { class: "rows" });
    return h("div", {}, rows, await newestFirst(rows, list, actionRow));
  });
  period.input.addEventListener("change", reload);
  return card(t`Log of actions`, h("div", { class: "stack" }, period.element, element));
}

/** @param {Action} action */
function actionRow({ type, time, actor, reason, auctionId, collectionId, userId, amount, serial }) {
  const collection = h("bdi");
  if (!auctionId && collectionId) void collectionLabel(collectionId).then((it) => setText(collection, it?.name ?? ""));
  const what = h("strong", {}, dotted(ACTIONS[type], !!serial && `#${serial}`, !!amount && whole(amount)));
  const subjects = [auctionId && auctionLink(auctionId), userId && userLink(userId), collection];
  return h(
    "li",
    {},
    h(
      "div",
      {},
      h("p", { class: "actions" }, what, ...subjects),
      reason && h("q", { dir: "auto" }, reason),
      h("p", { class: "hint" }, dotted(actor, moment(time))),
    ),
  );
}
