// The form for a new auction, beside a preview of what it will do.

import { serverNow } from "../data/clock.js";
import { getAll, post } from "../data/http.js";
import { fill, h } from "../lib/dom.js";
import { whole } from "../lib/format.js";
import { InputError, parseDuration, parseWhole } from "../lib/parse.js";
import { checkbox, field, FieldError, form } from "../parts/form.js";
import { rules } from "../parts/rules.js";
import { card, empty, loaded } from "../parts/states.js";
import { parseGifts, parseName, parseRounds } from "./limits.js";
import { PRESETS } from "./presets.js";
import { planRounds, schedulePreview } from "./schedule.js";

/** @import { Collection } from "../data/types.js" */
/** @typedef {ReturnType<typeof makeFields>} Fields */

/**
 * @param {AbortSignal} _signal
 * @param {string} collectionId The one to start with, or empty.
 */
export function newAuctionTab(_signal, collectionId) {
  return loaded(async () => {
    /** @type {Collection[]} */
    const collections = (await getAll("/collections")).data;
    return editor(collections.filter((it) => it.soldGifts < it.totalGifts).reverse(), collectionId);
  }).element;
}

/**
 * @param {Collection[]} collections
 * @param {string} collectionId
 */
function editor(collections, collectionId) {
  let preset = PRESETS[0];
  const fields = makeFields();
  const unsold = (/** @type {Collection} */ it) => whole(it.totalGifts - it.soldGifts);
  const collection = h(
    "select",
    { id: "collection" },
    h("option", { value: "" }, "A new one, just for this auction"),
    ...collections.map((it) =>
      h("option", { value: it.id, selected: it.id === collectionId }, `${it.name} (${unsold(it)} unsold)`),
    ),
  );
  const carryOver = h(
    "div",
    { class: "stack" },
    group("Carry-over options", fields.firstRoundLength, fields.minRaise, fields.maxWinsPerUser),
    fields.refundOutbid.element,
    fields.firstToReach.element,
    group(
      "Extend a round on a late bid (optional)",
      fields.extensionTop,
      fields.extensionWindow,
      fields.extensionCount,
    ),
  );
  const preview = h("div");

  function choosePreset(/** @type {typeof preset} */ chosen) {
    preset = chosen;
    for (const [name, text] of Object.entries(preset.texts))
      fields[/** @type {keyof typeof preset.texts} */ (name)].set(text);
    fields.refundOutbid.input.checked = preset.refundOutbid;
    fields.firstToReach.input.checked = preset.ties === "first_to_reach";
    carryOver.hidden = preset.mode !== "carry_over";
  }

  function chooseCollection() {
    const chosen = collections.find((it) => it.id === collection.value);
    fields.totalGifts.set(chosen ? unsold(chosen) : "30");
    fields.name.input.placeholder = chosen?.name ?? "";
    fields.replaceActive.element.hidden = !chosen;
  }

  function drawPreview() {
    try {
      const { plan, terms } = read(fields, preset.mode);
      fill(preview, schedulePreview(plan, terms.startsAt), rules(terms));
    } catch (error) {
      if (!(error instanceof FieldError)) throw error;
      fill(preview, empty(`${error.source.label}: ${error.message}`));
    }
  }

  async function create() {
    const { plan, terms } = read(fields, preset.mode);
    const { firstRoundMs, ...uniform } = plan;
    const auction = await post("/auctions", {
      ...terms,
      ...(firstRoundMs === undefined ? uniform : { rounds: planRounds(plan) }),
      ...(collection.value && { collectionId: collection.value, replaceActive: fields.replaceActive.input.checked }),
    });
    location.hash = `#/auctions/${auction.id}`;
  }

  const radios = PRESETS.map((it) => {
    const input = h("input", { type: "radio", name: "preset", checked: it === preset });
    input.addEventListener("input", () => choosePreset(it));
    return h("label", { class: "preset" }, input, h("strong", {}, it.name), h("span", { class: "hint" }, it.summary));
  });
  const supply = { element: h("div", { class: "field" }, h("label", { for: "collection" }, "Collection"), collection) };
  const { element } = form(
    "Create auction",
    create,
    group("Rules", ...radios.map((radio) => ({ element: radio }))),
    group("What is sold", supply, fields.name),
    fields.replaceActive.element,
    group("Schedule", fields.totalGifts, fields.totalRounds, fields.roundLength),
    group("Start and prices", fields.startsAt, fields.minBid, fields.maxBid),
    carryOver,
  );
  collection.addEventListener("input", chooseCollection);
  element.addEventListener("input", drawPreview);
  choosePreset(preset);
  chooseCollection();
  drawPreview();
  return h("div", { class: "split editor" }, card("New auction", element), card("Preview", preview));
}

function makeFields() {
  const numeric = { inputmode: "numeric" };
  return {
    name: field("Name", parseName, { hint: "Optional." }),
    totalGifts: field("Gifts", parseGifts, numeric),
    totalRounds: field("Rounds", parseRounds, numeric),
    roundLength: field("Round length", parseDuration, { hint: "Like 45 s, 5 min or 1 h." }),
    startsAt: field("Starts", parseStart, { type: "datetime-local", hint: "Your local time. Empty is now." }),
    minBid: field("Lowest bid", parseWhole, { ...numeric, placeholder: "1" }),
    maxBid: field("Highest bid", parseWhole, { ...numeric, placeholder: "No limit" }),
    firstRoundLength: field("First round length", parseDuration, { placeholder: "Like the rest" }),
    minRaise: field("Least raise", parseWhole, { ...numeric, placeholder: "1" }),
    maxWinsPerUser: field("Wins per person", parseGifts, { ...numeric, placeholder: "1" }),
    extensionTop: field("If it changes the top", parseGifts, numeric),
    extensionWindow: field("Within the last", parseDuration),
    extensionCount: field("Most extensions", parseRounds, numeric),
    refundOutbid: checkbox("Refund a bid as soon as it can no longer win"),
    firstToReach: checkbox("On a tie, prefer whoever reached the amount first, not whoever entered first"),
    replaceActive: checkbox("If the collection has a running auction, cancel and replace it"),
  };
}

/**
 * A preset empties the fields that its mode does not have, so they need no care here.
 * @param {Fields} fields
 * @param {"carry_over" | "single_bid"} mode
 */
function read(fields, mode) {
  const { extensionTop, extensionWindow, extensionCount } = fields;
  const isExtended = [extensionTop, extensionWindow, extensionCount].some((it) => it.input.value.trim() !== "");
  return {
    plan: {
      totalGifts: fields.totalGifts.read(),
      totalRounds: fields.totalRounds.read(),
      roundDurationMs: fields.roundLength.read(),
      firstRoundMs: fields.firstRoundLength.readOptional(),
    },
    terms: {
      mode,
      name: fields.name.readOptional(),
      startsAt: fields.startsAt.readOptional(),
      minBid: fields.minBid.readOptional(),
      maxBid: fields.maxBid.readOptional(),
      minRaise: fields.minRaise.readOptional(),
      maxWinsPerUser: fields.maxWinsPerUser.readOptional(),
      refundOutbid: fields.refundOutbid.input.checked,
      ties: fields.firstToReach.input.checked ? /** @type {const} */ ("first_to_reach") : undefined,
      extension: isExtended
        ? { top: extensionTop.read(), windowMs: extensionWindow.read(), maxCount: extensionCount.read() }
        : undefined,
    },
  };
}

/**
 * The server would start it at once, which is hardly what a mistyped date means.
 * @param {string} typed
 */
function parseStart(typed) {
  const time = new Date(typed).getTime();
  if (!(time > serverNow())) throw new InputError("Pick a time in the future, or clear this to start now.");
  return time;
}

/**
 * @param {string} legend
 * @param {...{element: HTMLElement}} members
 */
function group(legend, ...members) {
  return h("fieldset", {}, h("legend", {}, legend), h("div", { class: "fields" }, ...members.map((it) => it.element)));
}
