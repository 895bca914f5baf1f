// The form for a new or a scheduled auction, beside the server's preview of what it will be.

import { serverNow } from "../data/clock.js";
import { get, getAll, send } from "../data/http.js";
import { post, repeat } from "../data/requests.js";
import { putAuction } from "../data/store.js";
import { button, h } from "../lib/dom.js";
import { whole } from "../lib/format.js";
import { t } from "../lib/text.js";
import { ask } from "../parts/dialog.js";
import { checkbox, FieldError, group, select } from "../parts/field.js";
import { form, locate } from "../parts/form.js";
import { rules } from "../parts/rules.js";
import { roundsOf, schedule } from "../parts/schedule.js";
import { card, empty, loaded } from "../parts/states.js";
import { reasonField } from "./controls.js";
import { draft, setValues } from "./draft.js";
import { PRESETS } from "./presets.js";
import { writeRoundList } from "./round-list.js";
import { termFields, valuesOf } from "./terms.js";

/** @import { Auction, Collection } from "../data/types.js" */
/** @typedef {{auction: Auction, schedule: object, terms: Record<string, unknown>}} Plan What is sent, and what it makes. */

/** The preview waits for a pause in the typing. */
const PREVIEW_DELAY_MS = 250;

/** @param {string} collectionId The one to start with, or empty. */
export function newAuctionTab(collectionId) {
  return loaded(async () => {
    /** @type {Collection[]} */
    const collections = (await getAll("/collections")).data;
    return creator(collections.filter((it) => it.soldGifts < it.totalGifts).reverse(), collectionId);
  }).element;
}

/** @param {string} id */
export function editAuctionTab(id) {
  return loaded(async () => {
    /** @type {Auction} */
    const auction = await get(`/auctions/${encodeURIComponent(id)}`);
    if (auction.status === "scheduled") return reviser(auction);
    return empty(t`The auction has started, so its terms stay as they are.`);
  }).element;
}

/**
 * @param {Collection[]} collections
 * @param {string} collectionId
 */
function creator(collections, collectionId) {
  const unsold = (/** @type {Collection} */ it) => it.totalGifts - it.soldGifts;
  const collection = select(t`Collection`, "collectionId", [
    ["", t`A new one, just for this auction`],
    ...collections.map((it) => /** @type {[string, string]} */ ([it.id, t`${it.name} (${unsold(it)} unsold)`])),
  ]);
  const replace = checkbox(t`If the collection has a running auction, cancel and replace it`, "replaceActive");
  const supply = () => ({
    collectionId: collection.input.value || undefined,
    replaceActive: collection.input.value !== "" && replace.input.checked,
  });

  async function create(/** @type {Plan} */ { auction, schedule, terms }) {
    const { collectionId, replaceActive } = supply();
    const replaced = replaceActive ? await runningAuction(collection.input.value) : undefined;
    const warning =
      replaced && t`This cancels “${replaced.name}” at once, and refunds its ${replaced.activeBids} active {bid|bids}.`;
    const action = replaced ? t`Cancel it and create` : terms.startsAt ? t`Schedule the auction` : t`Start the auction`;
    const title = auction.name && (terms.name || collectionId) ? t`Create “${auction.name}”?` : t`Create this auction?`;
    const summary = [warning && h("p", { class: "message bad" }, warning), ...preview(auction, terms)];
    if (!(await ask({ title, action, isDangerous: replaced !== undefined }, ...summary))) return;
    // Only the auction that was named may be cancelled.
    const isStillThere = replaced !== undefined && (await runningAuction(collection.input.value))?.id === replaced.id;
    return post("/auctions", { ...schedule, ...terms, collectionId, replaceActive: isStillThere });
  }

  const { element, fields, fillWith } = editor(
    "new",
    t`New auction`,
    t`Create auction`,
    create,
    supply,
    collection.element,
    replace.element,
  );
  fillWith((preset) => {
    const chosen = collections.find((it) => it.id === collection.input.value);
    fields.name.input.placeholder = chosen?.name ?? "";
    replace.element.hidden = !chosen;
    return { ...PRESETS[preset].values, totalGifts: chosen ? whole(unsold(chosen)) : "30" };
  });
  if (collections.some((it) => it.id === collectionId)) typed(collection.input, collectionId);
  return element;
}

/** @param {Auction} original */
function reviser(original) {
  async function save(/** @type {Plan} */ { auction, schedule, terms }) {
    const reason = reasonField();
    const question = { title: t`Change “${original.name}”?`, action: t`Save` };
    if (!(await ask(question, ...preview(auction, terms), reason.element))) return;
    // A start that was not touched keeps its seconds, and a default that was not touched stays a default.
    const differs = (/** @type {unknown} */ one, /** @type {unknown} */ other) =>
      JSON.stringify(one) !== JSON.stringify(other);
    const changes = Object.entries(terms).filter(([name, value]) => differs(value, untouched.terms[name]));
    const body = { ...Object.fromEntries(changes), ...(differs(schedule, untouched.schedule) && schedule) };
    return repeat("PATCH", `/auctions/${original.id}`, { ...body, reason: reason.readOptional() });
  }

  const { element, fields, fillWith, form } = editor(original.id, t`Edit auction`, t`Save`, save, () => ({}));
  setValues(form, valuesOf(original));
  fields.show(original.mode);
  /** @type {Omit<Plan, "auction">} */
  const untouched = fields.read(original.mode);
  fillWith((preset) => ({ ...valuesOf(original), ...(preset === "telegram" && PRESETS.telegram.values) }));
  return element;
}

/**
 * @param {string} key Names its draft.
 * @param {string} title
 * @param {string} action
 * @param {(plan: Plan) => Promise<Auction | undefined>} commit Asks, and gives the auction if the answer was yes.
 * @param {() => object} supply The part of the request that is no setting.
 * @param {...HTMLElement} extras
 */
function editor(key, title, action, commit, supply, ...extras) {
  const fields = termFields();
  const radios = Object.entries(PRESETS).map(([value, { name, summary }], index) => {
    const input = h("input", { type: "radio", name: "preset", value, checked: index === 0 });
    const text = [h("strong", {}, name), h("span", { class: "hint" }, summary)];
    return { input, element: h("label", { class: "preset" }, input, ...text) };
  });
  const preset = () => radios.find((it) => it.input.checked)?.input.value ?? "carry_over";
  const mode = () => (preset() === "single_bid" ? "single_bid" : "carry_over");
  /** @type {Auction | undefined} */
  let previewed;

  /** @returns {Promise<Plan>} */
  async function plan() {
    const { schedule, terms, firstRoundMs } = fields.read(mode());
    // The server would start it at once, which is hardly what a mistyped date means.
    if (terms.startsAt !== null && !(terms.startsAt > serverNow())) {
      throw new FieldError(t`Pick a time in the future, or clear this to start now.`, fields.startsAt.input);
    }
    const tryOut = async (/** @type {object} */ schedule) => {
      const auction = await send("POST", "/auctions?dryRun=true", { ...schedule, ...terms, ...supply() });
      return { auction, schedule, terms };
    };
    const even = await tryOut(schedule);
    if (firstRoundMs === null) return even;
    const [first, ...rest] = roundsOf(even.auction).filter((round) => round.gifts > 0);
    return tryOut({ rounds: [{ ...first, durationMs: firstRoundMs }, ...rest] });
  }

  async function submit() {
    const auction = await commit(await plan());
    if (!auction) return;
    kept.discard();
    putAuction(auction);
    location.hash = `#/auctions/${auction.id}`;
  }

  const reset = button(t`Reset the form`, () => {
    kept.discard();
    dispatchEvent(new Event("hashchange"));
  });
  const { element } = form(action, submit, group(t`Rules`, ...radios), ...extras, ...fields.elements, reset);
  const kept = draft(key, element);

  async function drawPreview() {
    try {
      const { auction, terms } = await plan();
      previewed = auction;
      return h("div", {}, ...preview(auction, terms));
    } catch (error) {
      const fault = locate(element, error);
      if (!fault) throw error;
      return empty(`${fault.control.labels?.[0].textContent}: ${fault.message}`);
    }
  }

  const previewCard = card(t`Preview`);
  return {
    element: h("div", { class: "split editor" }, card(title, element), previewCard),
    form: element,
    fields,
    /**
     * Fills in, now and after each choice, what the user has not typed.
     * @param {(preset: string) => import("./draft.js").Values} defaults
     */
    fillWith(defaults) {
      const refill = () => {
        kept.restore(defaults(preset()));
        fields.show(mode());
      };
      kept.restore();
      refill();
      const shown = loaded(drawPreview);
      previewCard.append(shown.element);
      let timer = 0;
      element.addEventListener("input", ({ target }) => {
        if (/** @type {Element} */ (target).matches("select, [type=radio], [type=checkbox]")) refill();
        if (target === fields.isListed.input && previewed && fields.rounds.input.value === "") {
          typed(fields.rounds.input, writeRoundList(roundsOf(previewed)));
        }
        clearTimeout(timer);
        timer = setTimeout(shown.reload, PREVIEW_DELAY_MS);
      });
    },
  };
}

/**
 * Sets a control as if the user had.
 * @param {import("../parts/field.js").Control} control
 * @param {string} value
 */
function typed(control, value) {
  control.value = value;
  control.dispatchEvent(new Event("input", { bubbles: true }));
}

/**
 * @param {Auction} auction
 * @param {Plan["terms"]} terms
 */
function preview(auction, terms) {
  return [schedule(auction, terms.startsAt === null), rules(auction)];
}

/**
 * @param {string} collectionId
 * @returns {Promise<Auction | undefined>}
 */
async function runningAuction(collectionId) {
  // In this order, so that one that starts meanwhile is found.
  const find = async (/** @type {string} */ status) => (await getAll("/auctions", { collectionId, status })).data[0];
  return (await find("scheduled")) ?? find("active");
}
