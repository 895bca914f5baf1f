// Lists the collections, and makes and edits them.

import { putCollection } from "../data/catalog.js";
import { getAll } from "../data/http.js";
import { post, repeat } from "../data/requests.js";
import { session } from "../data/session.js";
import { h } from "../lib/dom.js";
import { InputError, parseText, parseWhole } from "../lib/parse.js";
import { t } from "../lib/text.js";
import { art } from "../parts/art.js";
import { ask } from "../parts/dialog.js";
import { field, FieldError } from "../parts/field.js";
import { form } from "../parts/form.js";
import { card, empty, loaded, newestFirst } from "../parts/states.js";
import { control, rowButton } from "./controls.js";
import { draft } from "./draft.js";

/** @import { Collection, List } from "../data/types.js" */

/** An image that takes longer than this is of no use to a bidder either. */
const IMAGE_WAIT_MS = 8000;

export function collectionsTab() {
  const list = loaded(async () => {
    /** @type {List<Collection>} */
    const collections = await getAll("/collections");
    if (collections.data.length === 0) return empty(t`No collections yet. A collection is a supply of numbered gifts.`);
    collections.data.forEach(putCollection);
    const rows = h("ul", { class: "rows" });
    return h("div", {}, rows, await newestFirst(rows, collections, (it) => row(it, () => void list.reload())));
  });
  const all = card(t`Collections`, list.element);
  return session.isAdmin ? h("div", { class: "split" }, card(t`New collection`, creator(list.reload)), all) : all;
}

/** @param {() => Promise<void>} reload */
function creator(reload) {
  const { elements, read } = labelFields();
  const hint = t`They are numbered from 1 as they are won.`;
  const gifts = field(t`Gifts`, parseWhole, { name: "totalGifts", inputmode: "numeric", hint });
  const create = async () => {
    const totalGifts = gifts.read();
    await post("/collections", { ...(await read()), totalGifts });
    kept.discard();
    element.reset();
    await reload();
    return t`Created, with ${totalGifts} {gift|gifts}.`;
  };
  const { element } = form(t`Create collection`, create, elements[0], gifts.element, ...elements.slice(1));
  const kept = draft("collection", element);
  kept.restore();
  return element;
}

/**
 * @param {Collection} collection
 * @param {() => void} reload
 */
function row(collection, reload) {
  const { id, name, totalGifts, soldGifts } = collection;
  const sold = h("p", { class: "hint" }, t`${soldGifts} of ${totalGifts} sold`);
  const edit = async () => {
    const { elements, read } = labelFields(collection);
    const save = async (/** @type {string | undefined} */ reason) =>
      repeat("PATCH", `/collections/${id}`, { ...(await read()), reason });
    if (await control({ title: t`Edit “${name}”`, action: t`Save` }, save, ...elements)) reload();
  };
  const sell =
    soldGifts < totalGifts &&
    h("a", { class: "button small", href: `#/console/new/${id}`, "aria-label": `${t`Sell`}: ${name}` }, t`Sell`);
  const actions = session.isAdmin && h("div", { class: "actions" }, rowButton(t`Edit`, name, edit), sell);
  return h("li", {}, art(id), h("div", {}, h("strong", { dir: "auto" }, name), sold), actions);
}

/** @param {Collection} [old] */
function labelFields(old) {
  const name = field(t`Name`, parseText, { name: "name", value: old?.name });
  const description = field(t`Description`, parseText, { name: "description", rows: 2 });
  description.set(old?.description ?? "");
  const image = field(t`Image address`, parseImageUrl, {
    name: "imageUrl",
    value: old?.imageUrl ?? "",
    inputmode: "url",
    hint: t`Optional. Without one, a picture is drawn.`,
  });
  async function read() {
    const label = {
      name: name.read(),
      description: description.readOptional() ?? null,
      imageUrl: image.readOptional() ?? null,
    };
    if (label.imageUrl && label.imageUrl !== old?.imageUrl && !(await loads(label.imageUrl))) {
      const question = { title: t`No image loads from this address.`, action: t`Use it anyway` };
      const isMeant = await ask(question, t`Bidders will see a drawn picture until it does.`);
      if (!isMeant) throw new FieldError(question.title, image.input);
    }
    return label;
  }
  return { elements: [name.element, description.element, image.element], read };
}

/** @param {string} typed */
function parseImageUrl(typed) {
  if (/^\s*https?:\/\//i.test(typed) && URL.canParse(typed)) return new URL(typed).href;
  throw new InputError(t`Enter an address that starts with https://.`);
}

/**
 * @param {string} src
 * @returns {Promise<boolean>}
 */
function loads(src) {
  return new Promise((resolve) => {
    Object.assign(h("img", { src }), { onload: () => resolve(true), onerror: () => resolve(false) });
    setTimeout(resolve, IMAGE_WAIT_MS, false);
  });
}
