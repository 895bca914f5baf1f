// Topping up with Stars, and taking a top-up back.

import { ApiError, get, persist, send } from "../data/http.js";
import { button, h } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { money } from "../lib/icons.js";
import { InputError, parseWhole } from "../lib/parse.js";
import { t } from "../lib/text.js";
import { ask } from "../parts/dialog.js";
import { field } from "../parts/field.js";
import { card, loaded, newestFirst, table } from "../parts/states.js";
import { on, post } from "./events.js";

/** @typedef {{chargeId: string, amount: number, time: number}} TopUp */

/** Whether an invoice is being made, so that a double tap opens only one. */
let isOrdering = false;

/**
 * The wallet shows the money by itself, once Telegram has told the bridge.
 * @param {number | undefined} lack Without it, the user is asked how much.
 */
export async function topUp(lack) {
  if (isOrdering) return;
  isOrdering = true;
  const slug = await (lack ? invoice(lack) : askForInvoice()).finally(() => (isOrdering = false));
  if (!slug) return;
  const status = await new Promise((resolve) => {
    const stop = on("invoice_closed", (closed) => {
      if (closed.slug !== slug) return;
      stop();
      resolve(closed.status);
    });
    post("web_app_open_invoice", { slug });
  });
  if (status === "failed") throw new InputError(t`The payment did not go through.`);
}

/** The card of the top-ups that have not been taken back. */
export function refunds() {
  const { element, reload } = loaded(async () => {
    const { data } = await get("/telegram/top-ups");
    if (data.length === 0) return h("p", { class: "hint" }, t`There is no top-up to take back.`);
    const body = h("tbody");
    const more = await newestFirst(body, { data: data.reverse(), nextCursor: null }, row);
    return h("div", {}, table([t`Amount`, t`Refund`], body), more);
  });

  /** @param {TopUp} topUp */
  function row(topUp) {
    const press = () => void takeBack(topUp).then(reload);
    const paid = h("td", {}, money(topUp.amount), h("p", { class: "hint" }, moment(topUp.time)));
    return h("tr", {}, paid, h("td", { class: "end" }, button(t`Take back`, press)));
  }
  return card(t`Top-ups`, element);
}

async function askForInvoice() {
  const amount = field(t`Stars`, parseWhole, { name: "amount", inputmode: "numeric" });
  let slug = "";
  const submit = async () => (slug = await invoice(amount.read()));
  return (await ask({ title: t`Top up`, action: t`Pay with Stars`, submit }, amount.element)) ? slug : "";
}

/**
 * @param {number} amount
 * @returns {Promise<string>} The end of the link, which is `https://t.me/$SLUG` or `https://t.me/invoice/SLUG`.
 */
async function invoice(amount) {
  const { url } = await send("POST", "/telegram/invoices", { amount });
  return url.split(/[$/]/).at(-1);
}

/** @param {TopUp} topUp */
function takeBack({ chargeId, amount }) {
  /** @type {Record<string, string>} */
  const refusals = {
    insufficient_balance: t`A top-up goes back only whole, and your available balance is less.`,
    refund_refused: t`Telegram would not refund this. The money is still in your wallet.`,
  };
  const submit = () =>
    persist(() => send("POST", "/telegram/refunds", { chargeId })).catch((error) => {
      throw error instanceof ApiError && refusals[error.code] ? new InputError(refusals[error.code]) : error;
    });
  const question = { title: t`Take back this top-up?`, action: t`Take back`, submit };
  return ask(question, t`Your wallet gives up ${amount}, and Telegram returns the Stars.`);
}
