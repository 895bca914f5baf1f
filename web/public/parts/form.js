// Forms that send once, say that they are waiting, and put each fault where it belongs for as long as it holds.

import { ApiError, isPassing } from "../data/http.js";
import { recoveries } from "../data/store.js";
import { assign, h, setText } from "../lib/dom.js";
import { t } from "../lib/text.js";
import { advice, fieldAdvice } from "./advice.js";
import { blame, FieldError } from "./field.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Control } from "./field.js" */

/** An answer can come between the two taps of a double tap, so a form stays shut for this long after one. */
const DOUBLE_TAP_MS = 700;
/** Longer than an answer takes on a bad mobile network. */
const SLOW_MS = 1500;

/**
 * @param {string} action The button's label.
 * @param {() => Promise<string | void>} submit May return what to say of its success.
 * @param {...Child} children
 */
export function form(action, submit, ...children) {
  const send = h("button", { class: "button primary" }, action);
  const message = h("p", { class: "message", role: "status" });
  const element = h("form", { class: "form", novalidate: true }, ...children, send, message);
  /**
   * @param {string} text
   * @param {"good" | "bad" | "waiting"} [tone]
   */
  const say = (text, tone = "bad") => setText(assign(message, { class: `message ${tone}` }), text);
  // Not `disabled`, which would take the keyboard's focus away.
  const shut = (/** @type {boolean} */ isShut) => assign(send, { "aria-disabled": isShut && "true" });
  const shutBriefly = () => {
    shut(true);
    setTimeout(() => shut(false), DOUBLE_TAP_MS);
  };
  // One field's fault may be cured in another.
  const clear = () => {
    element.querySelectorAll("[aria-invalid]").forEach((control) => blame(control, ""));
    if (!send.ariaBusy) say("");
  };

  /** @param {unknown} error */
  function explain(error) {
    const fault = locate(element, error);
    const text = fault ? "" : advice(error);
    say(text);
    if (fault) {
      blame(fault.control, fault.message);
      fault.control.closest("details")?.setAttribute("open", "");
      fault.control.focus();
    } else if (error instanceof ApiError && isPassing(error) && error.code !== "outcome_unknown") {
      recoveries.addEventListener("recovery", () => message.textContent === text && say(""), { once: true });
    }
  }

  element.addEventListener("input", clear);
  // A key that is held down would send again each time the form opens.
  element.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (send.ariaDisabled) return;
    clear();
    assign(shut(true), { "aria-busy": "true" });
    const slow = setInterval(() => {
      // Behind a dialog, it is the user who is being waited for.
      const isAsking = [...document.querySelectorAll("dialog")].some((dialog) => !dialog.contains(element));
      if (!isAsking) say(t`No answer yet. Still trying…`, "waiting");
    }, SLOW_MS);
    try {
      say((await submit()) ?? "", "good");
      shutBriefly();
    } catch (error) {
      explain(error);
      shut(false);
    } finally {
      clearInterval(slow);
      send.ariaBusy = null;
    }
  });
  return { element, send, say, clear, shutBriefly };
}

/**
 * The fault of one of a form's fields that an error amounts to, if any.
 * @param {HTMLFormElement} form
 * @param {unknown} error
 */
export function locate(form, error) {
  if (error instanceof FieldError) return error;
  const fault = fieldAdvice(error);
  const controls = /** @type {Control[]} */ ([...form.elements]);
  // A list is one field.
  const names = [fault?.name, fault?.name.replace(/\[.*/, "")];
  const control = controls.find((it) => names.includes(it.name) && !it.closest("[hidden]"));
  return fault && control && new FieldError(fault.message, control);
}
