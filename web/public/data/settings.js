// How the server is set up, and the language that the page speaks.

import { browserStorage } from "../lib/storage.js";
import { speak } from "../lib/text.js";
import { getOpen, persist } from "./http.js";

export const settings = {
  /** @type {string | null} */
  topUpUrl: null,
  /**
   * The names of the files in `languages/`.
   * @type {string[]}
   */
  translations: [],
  isDemo: false,
};

/** @param {string} [hostLanguage] It counts after the user's own choice, and before the browser's. */
export async function loadSettings(hostLanguage) {
  Object.assign(settings, await persist(() => getOpen("/assets/settings.json")));
  const wishes = [browserStorage.get("language"), hostLanguage, ...navigator.languages].filter(Boolean);
  const codeOf = (/** @type {string} */ tag) => tag.toLowerCase().split("-")[0];
  const code = wishes.map(codeOf).find((it) => it === "en" || settings.translations.includes(it)) ?? "en";
  const texts = code === "en" ? {} : await persist(() => getOpen(`/assets/languages/${code}.json`));
  // The browser's own tag may add a region, with its way of writing numbers and dates.
  const regional = navigator.languages.find((tag) => codeOf(tag) === code && /^\w+-[a-z]{2}$/i.test(tag));
  speak(regional ?? code, texts);
  document.documentElement.lang = code;
}

/** @param {string} code */
export function switchLanguage(code) {
  browserStorage.set("language", code);
  location.reload();
}
