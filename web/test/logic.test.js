// The parts of the page that need no browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";

import { planRounds } from "../public/console/schedule.js";
import { poller } from "../public/data/poller.js";
import { putAuction, putBid, putBook, putRound, putWallet, store } from "../public/data/store.js";
import { countdown } from "../public/lib/format.js";
import { InputError, parseDuration, parseWhole } from "../public/lib/parse.js";

globalThis.document = new EventTarget();
globalThis.requestAnimationFrame = () => 0;

test("amounts are read as people write them, and never guessed", () => {
  for (const typed of ["1500", "1,500", " 1 500 ", "1\u202f500", "1'500", "1_500", "１５００", "1,500.00", "01500"]) {
    assert.equal(parseWhole(typed), 1500, typed);
  }
  assert.equal(parseWhole("1.500.000"), 1_500_000);
  assert.equal(parseWhole("15,00,000"), 1_500_000);
  assert.equal(parseWhole("9007199254740991"), Number.MAX_SAFE_INTEGER);
  const unclear = ["", "0", "-5", "1.5", "1,5", "1.500", "1.000", "0,500", "15 00", "1 500,000", "1e3", "2k", "ten"];
  for (const typed of [...unclear, "2.9999999999999996", "9007199254740992"]) {
    assert.throws(() => parseWhole(typed), InputError, typed);
  }
});

test("a length of time needs its unit", () => {
  for (const typed of ["90m", "90 min", "1.5 Hours", "1h30m", "1 h, 30 min", "5400s"]) {
    assert.equal(parseDuration(typed), 5_400_000, typed);
  }
  for (const typed of ["", "90", "1h 30", "5 months", "500ms", "-5s", "0s", "31d"]) {
    assert.throws(() => parseDuration(typed), InputError, typed);
  }
});

test("a countdown reads zero only when time is out", () => {
  const texts = [-5, 0, 1, 59_001, 3_900_000, 187_200_000].map(countdown);
  assert.deepEqual(texts, ["0:00", "0:00", "0:01", "1:00", "1:05:00", "2d 4h"]);
});

test("a schedule spreads gifts as the server does", () => {
  const gifts = (totalGifts, totalRounds) =>
    planRounds({ totalGifts, totalRounds, roundDurationMs: 1000 }).map((round) => round.gifts);
  assert.deepEqual([gifts(10, 3), gifts(10, 6), gifts(1, 5)], [[4, 4, 2], [2, 2, 2, 2, 2], [1]]);
});

test("polling slows from 2 s to 10 s while nothing changes", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const polledAt = [];
  let second = 0;
  const polling = poller(async () => {
    polledAt.push(second);
    return second >= 40;
  });
  polling.start();
  while (second < 60) {
    await settle();
    if (second++ === 44) polling.stop();
    t.mock.timers.tick(1000);
  }
  assert.deepEqual(polledAt, [0, 2, 6, 12, 20, 30, 40, 42, 44]);
});

test("late data never replaces newer data", () => {
  const auction = {
    id: "a",
    status: "active",
    version: 1,
    roundNumber: 1,
    roundEndTs: 10,
    giftsLeft: 9,
    priceToWin: 1,
  };
  putAuction(auction);
  putBook("a", { version: 9, priceToWin: 90, top: [] });
  putRound("a", { roundNumber: 2, roundEndTs: 20 });
  putAuction({ ...auction, version: 5, giftsLeft: 6, priceToWin: 50 });
  putAuction({ ...auction, version: 4, giftsLeft: 7 });
  const known = store.auctions.get("a");
  assert.deepEqual(known.auction, { ...known.auction, giftsLeft: 6, priceToWin: 90, roundNumber: 2, roundEndTs: 20 });

  const bid = { auctionId: "a", paddle: 1, status: "active", version: 7, amount: 70 };
  [bid, { ...bid, version: 6, amount: 60 }].forEach(putBid);
  assert.equal(known.bid.amount, 70);
  [{ ...bid, status: "won" }, bid].forEach(putBid);
  assert.equal(known.bid.status, "won");

  [
    { version: 2, available: 5 },
    { version: 1, available: 9 },
  ].forEach(putWallet);
  assert.equal(store.wallet.available, 5);
});
