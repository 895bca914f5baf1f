// An app that the page runs inside, and that signs its user in. Other visitors never load its module.

import { tabStorage } from "../lib/storage.js";

/**
 * What the `connect(launch: URLSearchParams)` of a host's module resolves to. The module applies its theme itself.
 * @typedef {object} Host
 * @property {() => Promise<string>} token Asked at the start, and whenever the server refuses the last one. It may
 *   throw an `InputError`, whose message is shown.
 * @property {string} [language]
 * @property {string} [auctionId] The auction to open first.
 * @property {(lack: number | undefined) => Promise<void> | void} [topUp] Told what the bid lacks, if it is for a bid.
 * @property {() => Promise<HTMLElement>} [walletCard] Its own part of the wallet's view.
 */

/** Each host's module, by the parameter with which it opens the page. */
const MODULES = { tgWebAppData: "../telegram/mini-app.js" };

/** @type {Host | undefined} */
export let host;

export async function findHost() {
  // The fragment goes on to name views, so the tab keeps what it began with. A link with a token replaces that.
  const isLaunch = ["token", ...Object.keys(MODULES)].some((name) => location.hash.includes(`${name}=`));
  const launch = new URLSearchParams(isLaunch ? location.hash.slice(1) : tabStorage.get("launch"));
  const module = Object.entries(MODULES).find(([name]) => launch.has(name))?.[1];
  tabStorage.set("launch", module && String(launch));
  if (!module) return;
  host = await (await import(module)).connect(launch);
  if (isLaunch) history.replaceState(null, "", host?.auctionId ? `#/auctions/${host.auctionId}` : "#/");
}
