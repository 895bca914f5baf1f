// The parts of the page that need no browser.

import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";

import { parseRoundList, writeRoundList } from "../public/console/round-list.js";
import { poller } from "../public/data/poller.js";
import { putAuction, putBid, putBook, putRound, putWallet, store } from "../public/data/store.js";
import { countdown, duration, whole } from "../public/lib/format.js";
import { InputError, parseDuration, parseWhole } from "../public/lib/parse.js";
import { speak, t as text } from "../public/lib/text.js";
import { offers, placeOf } from "../public/parts/offers.js";
import { englishTexts, PUBLIC } from "./support/texts.js";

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
  for (const typed of ["", "90", "1h 30", "5 months", "500ms", "-5s"]) {
    assert.throws(() => parseDuration(typed), InputError, typed);
  }
});

test("a countdown reads zero only when time is out", () => {
  const texts = [-5, 0, 1, 59_001, 3_900_000, 187_200_000].map(countdown);
  assert.deepEqual(texts, ["0:00", "0:00", "0:01", "1:00", "1:05:00", "2d 4h"]);
});

test("what a language writes reads back, and what it would misread is refused", (t) => {
  t.after(() => speak("en", {}));
  for (const locale of ["en", "en-IN", "ru", "de", "de-CH", "ar-EG", "ja"]) {
    speak(locale, {});
    for (const amount of [7, 1500, 1_500_000]) assert.equal(parseWhole(whole(amount)), amount, locale);
    if (locale !== "ar-EG") assert.equal(parseDuration(duration(93_784_500)), 93_784_500, locale);
  }
  speak("ru", { "{0} {gift|gifts}": "{0} {подарок|подарка|подарков}" });
  assert.throws(() => parseWhole("1,500"), InputError);
  assert.deepEqual(["1,5 часа", "90 минут", "1ч 30м", "90 min"].map(parseDuration), Array(4).fill(5_400_000));
  const gifts = [1, 3, 11, 21, 1000].map((count) => text`${count} {gift|gifts}`);
  assert.deepEqual(gifts, ["1 подарок", "3 подарка", "11 подарков", "21 подарок", "1\u00a0000 подарков"]);
  assert.equal(text`For ${"{0} {a|b} $&"}`, "For {0} {a|b} $&");
});

test("each language has just the page's texts, with their values", () => {
  const values = (text) => text.match(/\{\d+\}/g)?.sort();
  const [english, files] = [englishTexts(), globSync(`${PUBLIC}/languages/*.json`)];
  assert(files.length > 0);
  for (const file of files) {
    const texts = JSON.parse(readFileSync(file, "utf8"));
    const missing = english.filter((text) => !(text in texts));
    const unused = Object.keys(texts).filter((text) => !english.includes(text));
    assert.deepEqual({ file, missing, unused }, { file, missing: [], unused: [] });
    for (const text of english) assert.deepEqual(values(texts[text]), values(text), text);
  }
});

test("a list of rounds is read line by line", () => {
  const rounds = parseRoundList("1,000, 1.5 h\n\n 5 90s x2 \n2 000; 1 min");
  const pairs = rounds.map(({ gifts, durationMs }) => [gifts, durationMs / 1000]);
  assert.equal(pairs.join(" "), "1000,5400 5,90 5,90 2000,60");
  assert.deepEqual(parseRoundList(writeRoundList(rounds)), rounds);
  for (const typed of ["", "5", "5 min", "5, 10", "0, 1 min", "1, 1 min × 0", "1, 1 min × 99999999999"]) {
    assert.throws(() => parseRoundList(typed), InputError, typed);
  }
});

test("an offered amount is allowed, wins, and is no more than the next", () => {
  const none = undefined;
  // Places are `[paddle, amount]`, two gifts are on offer, and the user's paddle is 5.
  // prettier-ignore
  for (const [maxBid, priceToWin, places, mine, expected] of [
    [null, 100, [], none, [100, 100, 100]],
    [null, 201, [[1, 900], [2, 200]], none, [201, 252, 901]],
    [null, 201, [[1, 210], [2, 200]], none, [201, 211, 211]],
    [500, 451, [[1, 500], [2, 450]], none, [451, 500, none]],
    [500, null, [[1, 500], [2, 500]], none, [none, none, none]],
    [500, null, [[1, 500], [2, 500]], { amount: 100, minAmount: 101 }, [none, none, none]],
    [500, null, [[1, 500], [9, 500]], { amount: 100, minAmount: 101 }, [500, 500, none]],
    [500, 461, [[1, 470], [2, 460]], { amount: 450 }, [none, none, none]],
  ]) {
    const auction = { minBid: 100, maxBid, priceToWin, giftsThisRound: 2, ties: "first_to_enter" };
    const top = { places: places.map(([paddle, amount]) => ({ paddle, amount })) };
    assert.deepEqual(offers({ auction, top, bid: mine && { ...mine, paddle: 5, status: "active" } }), expected);
  }
});

test("the place of an amount is exact where the ladder is, and a range below", () => {
  const ranks = [...Array.from({ length: 100 }, (_, index) => index + 1), 200, 300];
  const ladder = ranks.map((rank) => ({ rank, amount: 1000 - rank }));
  const known = { auction: { activeBids: 350 }, top: { places: ladder.slice(0, 10) }, ladder };
  const places = [1000, 999, 950, 850, 1].map((amount) => Object.values(placeOf(known, amount)).join("-"));
  assert.deepEqual(places, ["1-1", "2-2", "51-51", "101-200", "301-351"]);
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
