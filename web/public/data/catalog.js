// Names and images, which seldom change and so are fetched once.

import { get, persist } from "./http.js";
import { session } from "./session.js";
import { store } from "./store.js";

/** @import { Collection } from "./types.js" */

/** @type {Map<string, Promise<any>>} */
const answers = new Map();

/**
 * @param {string} id
 * @returns {Promise<Pick<Collection, "name" | "imageUrl" | "description"> | undefined>} Undefined if it cannot be had.
 */
export function collectionLabel(id) {
  return once(`/collections/${id}`);
}

/** @param {Collection} collection As it is now. */
export function putCollection(collection) {
  answers.set(`/collections/${collection.id}`, Promise.resolve(collection));
}

/**
 * @param {string} id
 * @returns {Promise<string | undefined>}
 */
export async function auctionName(id) {
  return (store.auctions.get(id)?.auction ?? (await once(`/auctions/${id}`)))?.name;
}

/** @param {string} path */
async function once(path) {
  if (session.token && !answers.has(path))
    answers.set(
      path,
      persist(() => get(path)).catch(() => undefined),
    );
  return answers.get(path);
}
