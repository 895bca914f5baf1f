// Asks before doing something that cannot be taken back.

import { button, h } from "../lib/dom.js";
import { t } from "../lib/text.js";
import { form } from "./form.js";

/** @import { Child } from "../lib/dom.js" */

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {string} action The label of the button that says yes.
 * @property {boolean} [isDangerous]
 * @property {() => Promise<unknown>} [submit] Runs on yes. If it fails, the dialog stays open and says why.
 */

/**
 * @param {Question} question
 * @param {...Child} children Text and fields. A string is a paragraph.
 * @returns {Promise<boolean>} Whether the answer was yes.
 */
export function ask({ title, action, isDangerous, submit }, ...children) {
  const content = children.map((child) => (child && typeof child === "string" ? h("p", {}, child) : child));
  const agree = async () => {
    await submit?.();
    dialog.close("yes");
  };
  // It comes before the other button and so has the focus, unless there is a field: a second Enter agrees to nothing.
  const back = button(t`Go back`, () => dialog.close());
  const { element, send, shutBriefly } = form(action, agree, h("div", { class: "stack" }, ...content), back);
  send.classList.toggle("danger", isDangerous === true);
  const dialog = h("dialog", { class: "card", "aria-label": title }, h("h2", {}, title), element);
  document.body.append(dialog);
  dialog.showModal();
  // Nor does the second tap of a double tap.
  shutBriefly();
  addEventListener("hashchange", () => dialog.close(), { once: true });
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}
