// Fields that explain what is wrong with them, and forms that send once.

import { assign, h, setText } from "../lib/dom.js";
import { InputError } from "../lib/parse.js";
import { advice } from "./advice.js";

/** @import { Attributes, Child } from "../lib/dom.js" */

/** An answer can come between the two taps of a double tap, so a form stays shut for this long after one. */
const DOUBLE_TAP_MS = 700;

let fieldCount = 0;

/** An input error, and the field to blame. */
export class FieldError extends InputError {
  /**
   * @param {string} message
   * @param {{label: string, blame: (message: string) => void}} source
   */
  constructor(message, source) {
    super(message);
    this.source = source;
  }
}

/**
 * @template Value
 * @param {string} label
 * @param {(typed: string) => Value} parse Throws an `InputError`.
 * @param {Attributes & {hint?: string}} [options] The rest are the input's attributes.
 */
export function field(label, parse, { hint = "", ...attributes } = {}) {
  const id = `field-${++fieldCount}`;
  const input = h("input", { id, autocomplete: "off", "aria-describedby": `${id}-note`, ...attributes });
  const note = h("p", { id: `${id}-note`, class: "hint" }, hint);
  const say = (/** @type {string} */ fault) => {
    assign(input, { "aria-invalid": fault !== "" && "true" });
    setText(note, fault || hint);
  };
  const blame = (/** @type {string} */ fault) => {
    say(fault);
    input.focus();
  };
  const read = () => {
    try {
      if (input.validity.badInput) throw new InputError("Fill in all of it, or clear it.");
      return parse(input.value);
    } catch (error) {
      throw error instanceof InputError ? new FieldError(error.message, { label, blame }) : error;
    }
  };
  input.addEventListener("input", () => say(""));
  return {
    element: h("div", { class: "field" }, h("label", { for: id }, label), input, note),
    input,
    read,
    readOptional: () => (input.value.trim() === "" && !input.validity.badInput ? undefined : read()),
    /** @param {string} text */
    set(text) {
      input.value = text;
      say("");
    },
  };
}

/** @param {string} label */
export function checkbox(label) {
  const input = h("input", { type: "checkbox" });
  return { element: h("label", { class: "check" }, input, label), input };
}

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
   * @param {"good" | "bad"} [tone]
   */
  const say = (text, tone = "bad") => setText(assign(message, { class: `message ${tone}` }), text);
  // Not `disabled`, which would take the keyboard's focus away.
  const shut = (/** @type {boolean} */ isShut) => assign(send, { "aria-disabled": isShut && "true" });

  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (send.ariaDisabled) return;
    shut(true);
    say("");
    try {
      say((await submit()) ?? "", "good");
      setTimeout(() => shut(false), DOUBLE_TAP_MS);
    } catch (error) {
      if (error instanceof FieldError) error.source.blame(error.message);
      else say(advice(error));
      shut(false);
    }
  });
  return { element, send, say };
}

/**
 * A parser for text that must be there, and fit in `mostBytes`.
 * @param {number} mostBytes
 */
export function textUpTo(mostBytes) {
  return (/** @type {string} */ typed) => {
    const text = typed.trim();
    if (text === "") throw new InputError("Fill this in.");
    if (new Blob([text]).size > mostBytes) throw new InputError(`Shorten this to ${mostBytes} bytes.`);
    return text;
  };
}
