// Keeps the store fresh: by the socket while it is up, and by polling while it is down.

import { hearTime, serverNow } from "./clock.js";
import { ApiError, get, getAll, userPath } from "./http.js";
import { poller } from "./poller.js";
import { session } from "./session.js";
import { keepSocket } from "./socket.js";
import { changed, isRunning, onChange, putAuction, putBid, putBook, putRound, putWallet, store } from "./store.js";

/** @import { Auction, Bid, Dashboard } from "./types.js" */

export const ALL_AUCTIONS = "*";
/** Auctions that are followed off screen. Each costs a request in every poll. */
const MOST_FOLLOWED = 20;
/** A refused subscription is sent again after one to two times this, so that not every page tries at once. */
const RESUBSCRIBE_MS = 1000;

/**
 * What is on screen: an auction's id, or the list.
 * @type {Set<string>}
 */
const watched = new Set();
/** @type {Set<string>} */
let subscribed = new Set();
/** @type {(type: string, data: object) => void} */
let send = () => {};

export function startFeed() {
  const fallback = poller(poll);
  send = keepSocket({
    up() {
      fallback.stop();
      setConnection("live");
      subscribed.clear();
      subscribe();
      refreshWallet().catch(ignore);
    },
    down() {
      if (store.connection !== "offline") setConnection("polling");
      fallback.start();
    },
    message: hear,
  });
  onChange(undefined, subscribe);
  findActiveBids().catch(ignore);
}

/**
 * Keeps an auction, or the list of them, fresh until `signal` aborts.
 * @param {AbortSignal} signal
 * @param {string} topic
 */
export function watch(signal, topic) {
  watched.add(topic);
  subscribe();
  signal.addEventListener("abort", () => {
    watched.delete(topic);
    changed();
  });
}

/** @param {string} topic An auction's id, or the list. */
export async function refresh(topic) {
  if (topic === ALL_AUCTIONS) return refreshList();
  /** @type {Dashboard} */
  const { auction, top, myBid, wallet, serverTime } = await get(`/auctions/${topic}/dashboard`);
  hearTime(serverTime);
  putAuction(auction);
  putBook(auction.id, { ...auction, top });
  if (myBid) putBid(myBid);
  putWallet(wallet);
}

async function refreshWallet() {
  putWallet(await get(userPath(session.userId, "wallet")));
}

/** For a refresh that nobody waits for: the next event or poll makes up for it. */
export function ignore() {}

/**
 * @param {string} type
 * @param {any} data
 */
function hear(type, data) {
  const { auctionId, serverTime, roundNumber, roundEndTs } = data;
  if (serverTime) hearTime(serverTime);
  switch (type) {
    case "bid_update":
      return putBook(auctionId, data);
    case "position_update":
      return putBid(data);
    case "wallet_update":
      return putWallet(data);
    case "auctions_list_update":
      return data.auctions.forEach((/** @type {Auction} */ auction) => putAuction(auction));
    case "round_started":
      return putRound(auctionId, { roundNumber, roundEndTs, roundStartTs: serverNow(), giftsThisRound: data.gifts });
    case "round_extended":
      return putRound(auctionId, { roundNumber, roundEndTs });
    case "auction_update":
      putAuction(data.auction, { inOrder: true });
      // This also answers a subscription, which does not tell what became of the user's wallet meanwhile.
      return refresh(auctionId).catch(ignore);
    case "round_settled":
      return refresh(auctionId).catch(ignore);
    case "error":
      // Subscriptions are all that the page sends here.
      if (data.code === "unavailable" || data.code === "rate_limited") subscribeAgain(auctionId ?? ALL_AUCTIONS);
  }
}

/** What is on screen, and where the user has an active bid, so that they hear of it on any view. */
function topics() {
  const followed = [...store.auctions].filter(([, known]) => known.bid?.status === "active").map(([id]) => id);
  return new Set([...watched, ...followed.slice(-MOST_FOLLOWED)]);
}

function subscribe() {
  const wanted = topics();
  for (const auctionId of subscribed) if (!wanted.has(auctionId)) send("unsubscribe", { auctionId });
  for (const auctionId of wanted) if (!subscribed.has(auctionId)) send("subscribe", { auctionId, ticker: false });
  subscribed = wanted;
}

/** @param {string} topic */
function subscribeAgain(topic) {
  const retry = () => {
    subscribed.delete(topic);
    subscribe();
  };
  setTimeout(retry, RESUBSCRIBE_MS * (1 + Math.random()));
}

async function poll() {
  const [news, wanted] = [store.news, [...topics()]];
  const hasDashboard = wanted.some((topic) => topic !== ALL_AUCTIONS);
  const results = await Promise.allSettled([...wanted.map(refresh), ...(hasDashboard ? [] : [refreshWallet()])]);
  const isOffline = results.every((result) => "reason" in result && result.reason.code === "offline");
  if (store.connection === "polling" || store.connection === "offline")
    setConnection(isOffline ? "offline" : "polling");
  return store.news !== news;
}

async function refreshList() {
  // In this order, so that an auction that starts meanwhile is in one list or the other.
  const scheduled = await getAll("/auctions", { status: "scheduled" });
  /** @type {Auction[]} */
  const running = [...scheduled.data, ...(await getAll("/auctions", { status: "active" })).data];
  running.forEach((auction) => putAuction(auction));
  changed();

  const listed = new Set(running.map((auction) => auction.id));
  const ended = [...store.auctions].filter(([id, known]) => isRunning(known.auction) && !listed.has(id));
  for (const [id] of ended) {
    await get(`/auctions/${id}`).then(putAuction, (error) => {
      if (!(error instanceof ApiError && error.code === "auction_not_found")) throw error;
      store.auctions.delete(id);
    });
  }
}

async function findActiveBids() {
  if (session.isOperator) return;
  /** @type {Bid[]} */
  const bids = (await getAll(userPath(session.userId, "bids"))).data;
  const active = bids.filter((bid) => bid.status === "active").slice(-MOST_FOLLOWED);
  await Promise.all(active.map((bid) => refresh(bid.auctionId)));
}

/** @param {typeof store.connection} connection */
function setConnection(connection) {
  // The socket tells what is running now, but not what ended while it was down.
  const wasDown = store.connection === "polling" || store.connection === "offline";
  if (connection === "live" && wasDown && watched.has(ALL_AUCTIONS)) refreshList().catch(ignore);
  store.connection = connection;
  changed();
}
