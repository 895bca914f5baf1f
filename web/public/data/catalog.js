// Names and images, which never change and so are fetched once.

import { get } from "./http.js";
import { store } from "./store.js";

/** @import { Collection } from "./types.js" */

/** @type {Map<string, Promise<any>>} */
const answers = new Map();

/**
 * @param {string} id
 * @returns {Promise<Pick<Collection, "name" | "imageUrl"> | undefined>} Undefined if it cannot be had just now.
 */
export function collectionLabel(id) {
  return once(`/collections/${id}`);
}

/**
 * @param {string} id
 * @returns {Promise<string | undefined>}
 */
export async function auctionName(id) {
  return (store.auctions.get(id)?.auction ?? (await once(`/auctions/${id}`)))?.name;
}

/** @param {string} path */
function once(path) {
  const answer = answers.get(path) ?? get(path).catch(() => void answers.delete(path));
  answers.set(path, answer);
  return answer;
}
