// Keeps what was typed into a form, through other tabs and reloads.

import { tabStorage } from "../lib/storage.js";

/** @typedef {Record<string, string | boolean>} Values By the names of their controls. */

/**
 * Only what the user has touched is kept, so that a preset or a default can still fill in the rest.
 * @param {string} name
 * @param {HTMLFormElement} form
 */
export function draft(name, form) {
  const key = `draft ${name}`;
  /** @returns {Values} */
  const typed = () => tabStorage.get(key) ?? {};
  // Before the form's other listeners, which may read the draft.
  form.addEventListener(
    "input",
    ({ target }) => {
      const { name, type, checked, value } = /** @type {HTMLInputElement} */ (target);
      tabStorage.set(key, { ...typed(), [name]: type === "checkbox" ? checked : value });
    },
    { capture: true },
  );
  return {
    /** @param {Values} [defaults] */
    restore: (defaults) => setValues(form, { ...defaults, ...typed() }),
    discard: () => tabStorage.set(key, undefined),
  };
}

/**
 * @param {HTMLFormElement} form
 * @param {Values} values
 */
export function setValues(form, values) {
  for (const [name, value] of Object.entries(values)) {
    const control = /** @type {HTMLInputElement | null} */ (form.elements.namedItem(name));
    if (control) Object.assign(control, typeof value === "boolean" ? { checked: value } : { value });
  }
}
