// What a bidder is told: on a small screen, through an outage, and under each of an auction's settings.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  assertAccessible,
  bid,
  bidButton,
  fillIn,
  follow,
  hasBalance,
  NETWORK_NOISE,
  notices,
  press,
  region,
  sees,
  seesNo,
  SMALL_PHONE,
  until,
} from "./support/browser.js";
import { setStage } from "./support/stage.js";

const TOP_UP_URL = "https://shop.example/wallet?from=outcry&x=1";
const stage = setStage("--top-up-url", TOP_UP_URL);
const amountField = (page) => page.getByRole("textbox", { name: "Your bid" });

test("notices never cover the bid button, and each extension says its kind", async (t) => {
  const { server } = stage;
  const auction = await server.auction({ extension: { top: 1, windowMs: 3_600_000, maxCount: 1 } });
  const path = `/auctions/${auction.id}`;
  const page = await stage.open(t, await server.invite("small", 1000, auction), { viewport: SMALL_PHONE });
  await bid(page, "100");
  await sees(notices(page), "Extended by a late bid");
  await server.call(path, { roundEndTs: (await server.call(path)).roundEndTs + 60_000 }, "PATCH");
  await server.rivalBid(auction, "large", 200);
  await Promise.all([sees(notices(page), "Extended by the operator"), sees(notices(page), "You were outbid")]);
  // A notice stays while it has the focus.
  await notices(page).getByRole("link").last().focus();
  for (const [height, block] of [
    [664, "nearest"],
    [640, "center"],
    [568, "end"],
    [568, "start"],
    [360, "center"],
  ]) {
    await page.setViewportSize({ width: 360, height });
    await bidButton(page).evaluate((button, block) => button.scrollIntoView({ block }), block);
    await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))));
    const [button, notice] = await Promise.all([bidButton(page).boundingBox(), notices(page).boundingBox()]);
    assert(notice.y + notice.height <= button.y || notice.y >= button.y + button.height, `${height} px, ${block}`);
  }
});

test("a view opened in an outage recovers, and a bid on a dead connection says so at once", async (t) => {
  const { server } = stage;
  const auction = await server.auction({ name: "Ash Lantern" });
  const page = await stage.open(t, await server.invite("cutoff", 1000), { expected: NETWORK_NOISE });
  await sees(page, "Ash Lantern");
  await server.kill();
  await follow(page, "Ash Lantern");
  await sees(page.getByRole("alert"), "The server cannot be reached");
  await server.restart();
  await sees(page, "Open place");

  const held = Promise.withResolvers();
  await page.route(`**/${auction.id}/bids`, (route) => held.promise.then(() => route.continue()));
  await bid(page, "100");
  await sees(page, "No answer yet");
  held.resolve();
  await sees(page, "Your bid of 100 is in.");
  await seesNo(page, "No answer yet");
});

test("a bidder who is short is shown the way to more, and the error goes when the money comes", async (t) => {
  const auction = await stage.server.auction();
  const page = await stage.open(t, await stage.server.invite("broke", 40, auction), { expected: NETWORK_NOISE });
  await bid(page, "100");
  await Promise.all([sees(page, "does not have that much available"), sees(page, "You are 60 short.")]);
  assert.equal(await page.getByRole("link", { name: "Top up" }).getAttribute("href"), TOP_UP_URL);
  await stage.server.deposit("broke", 60);
  await Promise.all([seesNo(page, "does not have that much available"), seesNo(page, "Top up")]);

  await amountField(page).focus();
  await page.keyboard.down("Enter");
  await sees(page, "Your bid of 100 is in.");
  // The key is still down, and repeats once the form is open again.
  await page.locator(".bid form > button:not([aria-disabled])").waitFor();
  await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");
  assert.equal(await page.getByRole("status").filter({ hasText: "Your bid of 100 is in." }).count(), 1);
  assert.equal(await amountField(page).inputValue(), "101");
  await page.keyboard.type("7");
  assert.equal(await amountField(page).inputValue(), "7");
  await seesNo(page, "Your bid of 100 is in.");
});

test("under a highest bid, only amounts that are allowed and win are advised", async (t) => {
  const { server } = stage;
  const auction = await server.auction({ totalGifts: 2, minBid: 100, maxBid: 500 });
  await server.rivalBid(auction, "high", 460);
  await server.rivalBid(auction, "low", 450);
  const page = await stage.open(t, await server.invite("capped", 1000, auction), { expected: NETWORK_NOISE });
  const amounts = page.getByRole("group", { name: "Amounts" });
  await sees(amounts, "Just enough451Safer461First place461");
  await bid(page, "99");
  await sees(page, "It takes 451 to win.");
  for (const user of ["top-1", "top-2"]) await server.rivalBid(auction, user, 500);
  await sees(amounts, "Just enough—Safer—First place—");
  await Promise.all([sees(page, "no new bid can win this round"), seesNo(page, "It takes 451 to win.")]);
  await bid(page, "501");
  await sees(page, "no allowed bid is sure to win");
});

test("a link signs in whatever follows its token, and returns to the auction", async (t) => {
  const { server } = stage;
  const auction = await server.auction({ name: "Reed Flute" });
  const link = await server.invite("returner", 5);
  const page = await stage.open(t, `${link}?x=1`, { expected: NETWORK_NOISE });
  await follow(page, "Reed Flute");
  await sees(page, "Open place");
  await Promise.all([page.waitForEvent("load"), page.goto(link)]);
  await sees(page, "Open place");

  const forged = link.replace(/\.[^.]+$/, ".AAAA");
  await page.goto(`${forged}&auction=${auction.id}?x=1`);
  await sees(page, "Your token has expired");
  const second = await page.context().newPage();
  await second.goto(link);
  await second.getByRole("heading", { name: "Reed Flute", level: 1 }).waitFor();
});

test("auctions show their dates, and refunds their reasons", async (t) => {
  const { server } = stage;
  const startsAt = Date.UTC(2099, 2, 4, 15, 30);
  await server.auction({ name: "Far Comet", startsAt });
  const auction = await server.auction({ name: "Brief Spark" });
  const page = await stage.open(t, await server.invite("dated", 100, auction), { timezoneId: "UTC" });
  await bid(page, "50");
  await sees(page, "You are winning");
  await server.call(`/auctions/${auction.id}/cancel`, { reason: "a secret" });
  await sees(region(page, "Your bid"), "The auction was cancelled. All 50 came back.");
  await sees(page, /Ended \w+ \d+, \d{4}/);
  await follow(page, "Wallet");
  await sees(region(page, "Statement"), "The auction was cancelled.");
  assert.doesNotMatch(await page.locator("body").textContent(), /secret/);
  await follow(page, "Auctions");
  await sees(page, "Starts Mar 4, 2099, 3:30");
  await follow(page, "Past auctions");
  await sees(page.getByRole("link", { name: "Brief Spark" }).first(), /Ended \w+ \d+, \d{4}/);
});

test("the ladder tells the place that an amount would take, and only what is shown is subscribed to", async (t) => {
  const { server } = stage;
  const auction = await server.auction({ totalGifts: 30 });
  const items = Array.from({ length: 250 }, (_, index) => ({ userId: `rung-${index}`, amount: 1000 - index }));
  await server.call("/deposits/batch", { items: items.map((item) => ({ ...item, requestId: "funds" })) });
  await server.call(`/auctions/${auction.id}/bids/batch`, { items });
  const page = await stage.tab(t);
  const views = [];
  page.on("websocket", (socket) => socket.on("framesent", ({ payload }) => views.push(JSON.parse(payload).data)));
  await page.goto(await server.invite("climber", 1000, auction));
  await sees(region(page, "Further down"), "Place 200801");
  for (const [typed, place] of [
    ["980", "22, above"],
    ["950", "52, below"],
    ["850", "101–200, below"],
  ]) {
    await amountField(page).fill(typed);
    await sees(page, `Takes place ${place} the line.`);
  }
  await bid(page, "980");
  await sees(page, "Your 980 is in place 22.");
  await follow(page, "Wallet");
  await until("it subscribes anew", () => views.length > 1);
  const view = (top, ladder) => ({ auctionId: auction.id, ticker: false, top, ladder });
  assert.deepEqual(views, [view(10, true), view(0, false)]);
});

test("a bidder is told of a missing tag, a pause, a frozen wallet and a debt", async (t) => {
  const { server } = stage;
  const auction = await server.auction({ requiredTag: "vip" });
  const page = await stage.open(t, await server.invite("tagged", 100, auction));
  await sees(page, "You cannot bid here");
  await page.goto(`${server.url}/#token=${await server.sign({ sub: "tagged", outcry_tags: ["vip"] })}`);
  await bidButton(page).waitFor();

  await server.call(`/auctions/${auction.id}/pause`, {});
  await Promise.all([sees(page, "Clock stopped"), bidButton(page).waitFor({ state: "hidden" })]);
  await server.call(`/auctions/${auction.id}/resume`, {});
  await bid(page, "60");
  await sees(page, "You are winning");
  assert.equal(await notices(page).textContent(), "");

  await server.call("/users/tagged/chargebacks", { amount: 130, requestId: "card" });
  await Promise.all([sees(page, "Your wallet is frozen"), sees(notices(page), "The operator voided the bid.")]);
  await follow(page, "Wallet");
  await Promise.all([sees(page, "It owes 30 after a chargeback."), sees(region(page, "Statement"), "Chargeback")]);
  await assertAccessible(page);
});

test("a gift for someone else, at one price for all, reaches them with its note", async (t) => {
  const { server } = stage;
  const [payer, friend] = [await stage.tab(t), await stage.tab(t)];
  await Promise.all([server.deposit("giver", 999), server.deposit("runner-up", 200)]);
  const terms = { pricing: "uniform", allowRecipient: true, outageGraceMs: 0 };
  const auction = await server.closingAuction(terms, { giver: 300, "runner-up": 200 });
  await server.call(`/auctions/${auction.id}`, { roundEndTs: auction.roundEndTs + 5000 }, "PATCH");
  await payer.goto(await server.invite("giver", 1, auction));
  await sees(payer, "All pay one price");
  await auction.resume();
  await payer.getByText("Make it a gift for someone else").click();
  await fillIn(payer, { "Recipient's user id": "friend", Note: "<b>Enjoy</b>" });
  await payer.getByLabel("Do not tell them").check();
  await bid(payer, "700");
  await sees(payer, "You pay the round's price, and get the rest of your 700 back.");
  await hasBalance(payer, "800");
  await follow(payer, "Wallet");
  await Promise.all([sees(payer, "Won for 200 · A gift for friend"), sees(payer, "The price was lower than the bid.")]);

  await friend.goto(await server.invite("friend", 1));
  await follow(friend, "Wallet");
  await Promise.all([sees(friend, "<b>Enjoy</b>"), sees(friend, "From someone who is not named")]);
});

test("a visitor watches a public auction, and signs in to bid", async (t) => {
  const { server } = stage;
  const [shown, hidden] = [await server.auction({ public: true }), await server.auction()];
  const page = await stage.open(t, `${server.url}/#/auctions/${hidden.id}`, { expected: NETWORK_NOISE });
  await sees(page, "Sign in to Outcry");
  await page.goto(`${server.url}/#/auctions/${shown.id}`);
  await sees(page, "Open place");
  await server.rivalBid(shown, "watched", 321);
  await sees(region(page, "Leaderboard"), "321");
  await assertAccessible(page);
  await follow(page, "Sign in to bid");
  await fillIn(page, { Token: await server.token("newcomer") });
  await press(page, "Sign in");
  await page.getByRole("button", { name: "Bid 322" }).waitFor();
});
