// What outlives a reload: for this tab alone, or for the whole browser.

export const tabStorage = storage(() => sessionStorage);
export const browserStorage = storage(() => localStorage);

/**
 * In another site's frame a browser may refuse storage. Values then last only as long as the page.
 * @param {() => Storage} open
 */
function storage(open) {
  const unsaved = new Map();
  // Several servers may share an origin, each under its own path.
  const named = (/** @type {string} */ key) => `outcry${location.pathname}${key}`;
  return {
    /**
     * @param {string} key
     * @returns {any}
     */
    get(key) {
      try {
        return unsaved.get(key) ?? JSON.parse(open().getItem(named(key)) ?? "null") ?? undefined;
      } catch {
        return undefined;
      }
    },
    /**
     * @param {string} key
     * @param {unknown} value `undefined` removes it.
     */
    set(key, value) {
      unsaved.delete(key);
      try {
        if (value === undefined) open().removeItem(named(key));
        else open().setItem(named(key), JSON.stringify(value));
      } catch {
        unsaved.set(key, value);
      }
    },
  };
}
