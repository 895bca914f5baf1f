// Lists the collections, and makes one.

import { getAll, post } from "../data/http.js";
import { h } from "../lib/dom.js";
import { counted, whole } from "../lib/format.js";
import { InputError } from "../lib/parse.js";
import { art } from "../parts/art.js";
import { field, form } from "../parts/form.js";
import { card, empty, loaded, newestFirst } from "../parts/states.js";
import { parseGifts, parseName } from "./limits.js";

/** @import { Collection, List } from "../data/types.js" */

export function collectionsTab() {
  const list = loaded(async () => {
    /** @type {List<Collection>} */
    const collections = await getAll("/collections");
    if (collections.data.length === 0) return empty("No collections yet. A collection is a supply of numbered gifts.");
    const rows = h("ul", { class: "rows" });
    return h("div", {}, rows, await newestFirst(rows, collections, row));
  });

  const name = field("Name", parseName);
  const gifts = field("Gifts", parseGifts, { inputmode: "numeric", hint: "They are numbered from 1 as they are won." });
  const image = field("Image address", parseImageUrl, {
    inputmode: "url",
    hint: "Optional. Without one, a picture is drawn.",
  });
  const create = async () => {
    /** @type {Collection} */
    const made = await post("/collections", {
      name: name.read(),
      totalGifts: gifts.read(),
      imageUrl: image.readOptional(),
    });
    [name, gifts, image].forEach((it) => it.set(""));
    await list.reload();
    return `Created, with ${counted(made.totalGifts, "gift")}.`;
  };
  const { element } = form("Create collection", create, name.element, gifts.element, image.element);
  return h("div", { class: "split" }, card("New collection", element), card("Collections", list.element));
}

/** @param {Collection} collection */
function row({ id, name, totalGifts, soldGifts }) {
  const sold = h("p", { class: "hint" }, `${whole(soldGifts)} of ${whole(totalGifts)} sold`);
  const sell =
    soldGifts < totalGifts &&
    h("a", { class: "button", href: `#/console/new/${id}`, "aria-label": `Auction ${name}` }, "Auction");
  return h("li", {}, art(id), h("div", {}, h("strong", { dir: "auto" }, name), sold), sell);
}

/** @param {string} typed */
function parseImageUrl(typed) {
  if (!/^\s*https?:\/\//i.test(typed) || !URL.canParse(typed))
    throw new InputError("Enter an address that starts with https://.");
  return new URL(typed).href;
}
