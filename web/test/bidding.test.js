// A bidder's way through an auction.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  assertAccessible,
  bid,
  bidButton,
  DESKTOP,
  follow,
  hasBalance,
  loseAnswers,
  NETWORK_NOISE,
  notices,
  press,
  pressCalmly,
  region,
  sees,
} from "./support/browser.js";
import { setStage } from "./support/stage.js";

const stage = setStage();

test("two bidders outbid each other, through to a win and a refund", async (t) => {
  const { server } = stage;
  // Both pages are up before the round's clock starts.
  const amy = await stage.open(t, await server.invite("amy", 5000));
  const zed = await stage.open(t, await server.invite("zed", 5000), { viewport: DESKTOP });
  await Promise.all([amy, zed].map((page) => sees(page, "No auction is running")));
  await server.auction({ name: "Glass Heron", minBid: 100, roundDurationMs: 25_000 });
  await Promise.all([amy, zed].map((page) => follow(page, "Glass Heron")));

  await press(amy, "Bid 100");
  await sees(amy, "You are winning");
  await sees(region(zed, "Leaderboard"), "Paddle 1");
  await bid(zed, " 1 200 ");
  await sees(notices(amy), "You were outbid");
  await pressCalmly(amy, "Raise to 1,201");
  await sees(notices(zed), "You were outbid");
  await bid(zed, "1,500");
  await sees(amy, "You are below the line");
  await Promise.all([hasBalance(amy, "3,799"), hasBalance(zed, "3,500")]);
  const board = await region(amy, "Leaderboard").getByRole("listitem").allTextContents();
  assert.deepEqual(board, ["1Paddle 21,500", "The top bid wins this round", "2You1,201"]);

  await Promise.all([sees(notices(zed), "You won #1"), sees(notices(amy), "Your bid was refunded")]);
  await hasBalance(amy, "5,000");
  await region(zed, "Winners").getByRole("row", { name: "#1 You 1,500" }).waitFor();
  await follow(zed, "Wallet");
  await sees(region(zed, "Gifts"), "Glass Heron #1");
  await sees(region(zed, "Statement"), "Paid for gift #1");
  await assertAccessible(zed);
  await follow(amy, "Wallet");
  await region(amy, "Statement")
    .getByRole("row", { name: /^4 Refund .* \+1,201$/ })
    .waitFor();
});

test("each refusal says what to do next", async (t) => {
  const auction = await stage.server.auction({ minBid: 50, maxBid: 900 });
  const page = await stage.open(t, await stage.server.invite("short", 200, auction), { expected: NETWORK_NOISE });
  for (const [typed, advice] of [
    ["12.5", "Enter a whole number, like 1500 or 1,500."],
    ["49", "Bid 50 or more."],
    ["901", "Bid 900 or less."],
    ["201", "does not have that much available"],
  ]) {
    await bid(page, typed);
    await sees(page, advice);
  }
  await assertAccessible(page);
  assert.equal((await stage.server.call(`/auctions/${auction.id}`)).acceptedBids, 0);
});

test("a double tap, and retries after lost answers, each bid once", async (t) => {
  const { server } = stage;
  const auction = await server.auction({ minBid: 100 });
  const page = await stage.open(t, await server.invite("hasty", 1000, auction), { expected: NETWORK_NOISE });
  const sent = [];
  let losesAnswers = false;
  await page.route("**/auctions/*/bids", async (route) => {
    sent.push(route.request().postDataJSON());
    const response = await route.fetch();
    await (losesAnswers ? route.abort() : route.fulfill({ response }));
  });

  // The second tap comes just after the answer, when the button already offers a raise.
  await bidButton(page).evaluate(async (button) => {
    button.click();
    button.click();
    while (!button.form.textContent.includes("is in.")) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    button.click();
  });
  await hasBalance(page, "900");

  losesAnswers = true;
  await press(page, "Raise to 101");
  // The socket tells what the answers could not.
  await sees(page, "Your bid of 101 is in.");
  assert.deepEqual(
    sent.map(({ amount, paddle }) => [amount, paddle]),
    [[100, undefined], ...Array(3).fill([101, 1])],
  );
  assert.equal(new Set(sent.map(({ requestId }) => requestId)).size, 2);
  assert.equal((await server.call(`/auctions/${auction.id}`)).acceptedBids, 2);
});

test("a first bid whose answer was lost is repeated, and not turned into a raise", async (t) => {
  const auction = await stage.server.auction({ minBid: 100 });
  const page = await stage.tab(t, { expected: NETWORK_NOISE });
  // With nothing from the socket, only the retry can tell.
  await page.routeWebSocket(/\/ws\//, (socket) =>
    socket.onMessage(() => socket.send('{"type":"heartbeat","data":{}}')),
  );
  await page.goto(await stage.server.invite("unsure", 1000, auction));
  const mend = await loseAnswers(page);
  await press(page, "Bid 100");
  await sees(page, "it will not count twice");
  await mend();
  await bidButton(page).click();
  await sees(page, "Your bid of 100 is in.");
  await hasBalance(page, "900");
});

test("a raise that comes too late is no new bid, and a full book says so", async (t) => {
  const { server } = stage;
  const auction = await server.auction({ maxBid: 500, refundOutbid: true, ties: "first_to_reach" });
  const page = await stage.open(t, await server.invite("slow", 1000, auction), { expected: NETWORK_NOISE });
  await sees(page, "On a tie, whoever reached that amount first wins.");
  await bid(page, "100");
  await sees(page, "You are winning");
  const outbidFirst = (route) => server.rivalBid(auction, "quick", 500).then(() => route.continue());
  await page.route("**/auctions/*/bids", outbidFirst, { times: 1 });
  await bid(page, "200");
  await sees(page, "so it was not raised");
  await hasBalance(page, "1,000");
  await bid(page, "500");
  await sees(page, "No bid of yours can be taken now.");
});

test("a bidder far down the board sees their place, and the largest amounts are exact", async (t) => {
  const { server } = stage;
  const auction = await server.auction({ totalGifts: 3 });
  for (let rival = 1; rival <= 12; rival++) await server.rivalBid(auction, `crowd-${rival}`, 100 + rival);
  const page = await stage.open(t, await server.invite("whale", Number.MAX_SAFE_INTEGER, auction));
  await bid(page, "7");
  await sees(region(page, "Leaderboard"), /^13You7$/);
  await hasBalance(page, "9,007,199,254,740,984");
  await assertAccessible(page);
  await bid(page, "9,007,199,254,740,992");
  await sees(page, "Enter 9,007,199,254,740,991 or less.");
  await bid(page, "9007199254740990");
  await sees(region(page, "Leaderboard"), /^1You9,007,199,254,740,990$/);
  await hasBalance(page, "1");
  await assertAccessible(page);
});

test("a late bid extends the round, and a hopeless one is refunded on whatever view", async (t) => {
  const { server } = stage;
  const auction = await server.auction({ extension: { top: 1, windowMs: 600_000, maxCount: 1 }, refundOutbid: true });
  const page = await stage.open(t, await server.invite("roamer", 500, auction));
  await bid(page, "200");
  await sees(notices(page), "Extended by a late bid");
  await sees(page.getByRole("timer"), /^1[789]:\d\d$/);
  await follow(page, "Wallet");
  await server.rivalBid(auction, "pouncer", 300);
  await sees(notices(page), "Your bid was refunded");
  await sees(region(page, "Statement"), "Refund");
});

test("a single bid is placed by keyboard, and cannot be changed", async (t) => {
  const auction = await stage.server.auction({ mode: "single_bid" });
  const page = await stage.open(t, await stage.server.invite("typist", 500, auction));
  await page.getByRole("button", { name: "First place" }).focus();
  await page.keyboard.press("Tab");
  await page.keyboard.type("321\n");
  await sees(page, "Your 321 is in place 1");
  await bidButton(page).waitFor({ state: "hidden" });
});

test("a long statement starts with its latest entry", async (t) => {
  for (let amount = 1; amount < 30; amount++) await stage.server.deposit("saver", amount);
  const page = await stage.open(t, await stage.server.invite("saver", 30));
  await follow(page, "Wallet");
  await press(page, "Show more");
  await sees(region(page, "Statement"), /^\+1$/);
  const amounts = await region(page, "Statement").getByRole("cell", { name: /^\+/ }).allTextContents();
  assert.deepEqual(
    amounts,
    Array.from({ length: 30 }, (_, index) => `+${30 - index}`),
  );
});
