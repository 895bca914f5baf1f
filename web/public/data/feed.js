// Keeps the store fresh: by the socket while it is up, and by polling while it is down or the visitor has no token.

import { hearTime, serverNow } from "./clock.js";
import { ApiError, backOff, get, getAll, getOpen, persist, userPath } from "./http.js";
import { poller } from "./poller.js";
import { session } from "./session.js";
import { keepSocket } from "./socket.js";
import {
  changed,
  isRunning,
  onChange,
  putAuction,
  putBid,
  putBook,
  putLadder,
  putRound,
  putWallet,
  putWin,
  recoveries,
  store,
} from "./store.js";

/** @import { Auction, Bid, Dashboard } from "./types.js" */
/** @typedef {{top: number, ladder: boolean}} Detail How much of an auction's book is wanted. */

export const ALL_AUCTIONS = "*";
/** Auctions that are followed off screen. Each costs a request in every poll. */
const MOST_FOLLOWED = 20;
/** @type {Detail} */
const NO_BOOK = { top: 0, ladder: false };

/**
 * What is on screen: an auction's id, or the list.
 * @type {Map<string, Detail>}
 */
const watched = new Map();
/** @type {Map<string, Detail>} */
let subscribed = new Map();
/** @type {(type: string, data: object) => void} */
let send = () => {};

export function startFeed() {
  if (!session.token) return poller(pollPublic).start();
  const fallback = poller(poll);
  send = keepSocket({
    up() {
      fallback.stop();
      setConnection("live");
      subscribed.clear();
      subscribe();
      persist(refreshWallet).catch(ignore);
    },
    down() {
      if (store.connection !== "offline") setConnection("polling");
      fallback.start();
    },
    message: hear,
  });
  onChange(undefined, subscribe);
  persist(findBids).catch(ignore);
}

/**
 * Keeps an auction, or the list of them, fresh until `signal` aborts.
 * @param {AbortSignal} signal
 * @param {string} topic
 */
export function watch(signal, topic, detail = NO_BOOK) {
  watched.set(topic, detail);
  subscribe();
  signal.addEventListener("abort", () => {
    watched.delete(topic);
    changed();
  });
}

/** @param {string} topic An auction's id, or the list. */
export async function refresh(topic) {
  if (topic === ALL_AUCTIONS) return refreshList();
  /** @type {Partial<Dashboard> & Pick<Dashboard, "auction">} */
  const { auction, top, ladder, myBid, wallet, serverTime } = await (session.token
    ? get(`/auctions/${topic}/dashboard`)
    : getOpen(`/public/auctions/${topic}`));
  if (serverTime) hearTime(serverTime);
  putAuction(auction);
  putBook(auction.id, { ...auction, top });
  if (ladder) putLadder(auction.id, ladder);
  if (myBid) putBid(myBid);
  if (wallet) putWallet(wallet);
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
      return putBook(auctionId, watched.get(auctionId)?.top ? data : { ...data, top: undefined });
    case "ladder_update":
      return putLadder(auctionId, data.ladder);
    case "position_update":
      return putBid(data);
    case "wallet_update":
      return putWallet(data);
    case "auctions_list_update":
      return data.auctions.forEach((/** @type {Auction} */ auction) => putAuction(auction));
    case "round_started":
      return putRound(auctionId, { roundNumber, roundEndTs, roundStartTs: serverNow(), giftsThisRound: data.gifts });
    case "round_extended":
      return putRound(auctionId, { roundNumber, roundEndTs }, data.reason);
    case "auction_update":
      putAuction(data.auction, { inOrder: true });
      // This also answers a subscription, which does not tell what became of the user's wallet meanwhile.
      return refresh(auctionId).catch(ignore);
    case "round_settled":
      return refresh(auctionId).catch(ignore);
    case "error":
      // Subscriptions are all that the page sends here.
      if (data.code === "unavailable" || data.code === "rate_limited") void subscribeAgain(auctionId ?? ALL_AUCTIONS);
  }
}

/** What is on screen, and where the user has an active bid, so that they hear of it on any view. */
function topics() {
  const followed = [...store.auctions].filter(([, known]) => known.bid?.status === "active").slice(-MOST_FOLLOWED);
  return new Map([...followed.map(([id]) => /** @type {const} */ ([id, NO_BOOK])), ...watched]);
}

function subscribe() {
  const wanted = topics();
  for (const auctionId of subscribed.keys()) if (!wanted.has(auctionId)) send("unsubscribe", { auctionId });
  for (const [auctionId, detail] of wanted) {
    if (subscribed.get(auctionId) !== detail) send("subscribe", { auctionId, ticker: false, ...detail });
  }
  subscribed = wanted;
}

/** @param {string} topic */
async function subscribeAgain(topic) {
  await backOff();
  subscribed.delete(topic);
  subscribe();
}

async function poll() {
  const [news, wanted] = [store.news, [...topics()]];
  const hasDashboard = wanted.some(([topic]) => topic !== ALL_AUCTIONS);
  const refreshes = wanted.map(async ([topic, detail]) => {
    await refresh(topic);
    if (detail.ladder) putLadder(topic, (await get(`/auctions/${topic}/ladder`)).data);
  });
  const isOffline = await allOffline(hasDashboard ? refreshes : [...refreshes, refreshWallet()]);
  if (store.connection === "polling" || store.connection === "offline") {
    setConnection(isOffline ? "offline" : "polling");
  }
  return store.news !== news;
}

/** The public view is made for a cache to answer, so this never slows down. */
async function pollPublic() {
  const shown = [...watched.keys()].filter((id) => store.auctions.has(id));
  setConnection((await allOffline(shown.map(refresh))) ? "offline" : "live");
  return true;
}

/** @param {Promise<void>[]} requests */
async function allOffline(requests) {
  const results = await Promise.allSettled(requests);
  return results.length > 0 && results.every((result) => "reason" in result && result.reason.code === "offline");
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

/** A dashboard has only the latest bid in one auction. */
async function findBids() {
  if (session.isOperator) return;
  const list = await getAll(userPath(session.userId, "bids"));
  /** @type {Bid[]} */
  const bids = list.data;
  bids.filter((bid) => bid.status === "won").forEach(putWin);
  const active = bids.filter((bid) => bid.status === "active").slice(-MOST_FOLLOWED);
  await Promise.all(active.map((bid) => refresh(bid.auctionId)));
  // History is behind, which passes as an outage does.
  if (list.complete === false) throw new ApiError({ code: "unavailable" });
}

/** @param {typeof store.connection} connection */
function setConnection(connection) {
  const before = store.connection;
  store.connection = connection;
  changed();
  if (connection === before || connection === "offline" || before === "live" || before === "connecting") return;
  recoveries.dispatchEvent(new Event("recovery"));
  // The socket tells what is running now, but not what ended while it was down.
  if (connection === "live" && watched.has(ALL_AUCTIONS)) refreshList().catch(ignore);
}
