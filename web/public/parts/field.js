// Fields that explain what is wrong with them. A field's `name` is the API's, so that a refusal finds its way to it.

import { assign, h, setText } from "../lib/dom.js";
import { InputError } from "../lib/parse.js";
import { t } from "../lib/text.js";

/** @import { Attributes } from "../lib/dom.js" */
/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */

let fieldCount = 0;

/** An input error, and the control to blame. */
export class FieldError extends InputError {
  /**
   * @param {string} message
   * @param {Control} control
   */
  constructor(message, control) {
    super(message);
    this.control = control;
  }
}

/**
 * @template Value
 * @param {string} label
 * @param {(typed: string) => Value} parse Throws an `InputError`.
 * @param {Attributes & {hint?: string, rows?: number}} [options] The rest are the input's attributes.
 */
export function field(label, parse, { hint = "", ...attributes } = {}) {
  const input = h(attributes.rows ? "textarea" : "input", { autocomplete: "off", ...attributes });
  const read = () => {
    try {
      if (input.validity.badInput) throw new InputError(t`Fill in all of it, or clear it.`);
      return parse(input.value);
    } catch (error) {
      throw error instanceof InputError ? new FieldError(error.message, input) : error;
    }
  };
  return {
    element: frame(label, input, hint),
    input,
    read,
    readOptional: () => (input.value.trim() === "" && !input.validity.badInput ? undefined : read()),
    /** @param {string} text */
    set(text) {
      input.value = text;
      blame(input, "");
    },
  };
}

/**
 * @param {string} label
 * @param {string} name
 * @param {[value: string, label: string][]} options
 */
export function select(label, name, options) {
  const input = h("select", { name }, ...options.map(([value, text]) => h("option", { value }, text)));
  return { element: frame(label, input, ""), input };
}

/**
 * @param {string} label
 * @param {string} name
 */
export function checkbox(label, name) {
  const input = h("input", { type: "checkbox", name });
  return { element: h("div", {}, h("label", { class: "check" }, input, label), note(input, "")), input };
}

/**
 * @param {string} legend
 * @param {...{element: HTMLElement}} members
 */
export function group(legend, ...members) {
  return h("fieldset", {}, h("legend", {}, legend), h("div", { class: "fields" }, ...members.map((it) => it.element)));
}

/**
 * Puts a fault in place of a control's hint, or with "" takes it away.
 * @param {Element} control
 * @param {string} fault
 */
export function blame(control, fault) {
  const note = control.closest("div")?.querySelector("p");
  assign(control, { "aria-invalid": fault !== "" && "true" });
  if (note) setText(assign(note, { class: fault ? "hint fault" : "hint" }), fault || (note.dataset.hint ?? ""));
}

/**
 * @param {string} label
 * @param {Control} control
 * @param {string} hint
 */
function frame(label, control, hint) {
  const below = note(control, hint);
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control, below);
}

/**
 * @param {Control} control
 * @param {string} hint
 */
function note(control, hint) {
  const id = `field-${++fieldCount}`;
  assign(control, { id, "aria-describedby": `${id}-note` });
  return h("p", { id: `${id}-note`, class: "hint", "data-hint": hint }, hint);
}
