// The console, signing in, and text that looks like markup.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  agree,
  assertAccessible,
  bid,
  DESKTOP,
  fillIn,
  follow,
  NETWORK_NOISE,
  notices,
  press,
  region,
  sees,
} from "./support/browser.js";
import { setStage } from "./support/stage.js";

const stage = setStage();

test("an operator credits a user, runs an auction, sees its winner and cancels the rest", async (t) => {
  const { server } = stage;
  const user = `o'neil/"🎁"?&+%`;
  const page = await stage.operate(t);
  await sees(page, "No auction is running");
  assert.equal(page.url(), `${server.url}/#/console`);

  await follow(page, "Users");
  await fillIn(page, { "User id": user });
  await press(page, "Look up");
  await fillIn(page, { Amount: "2,500" });
  await page.getByRole("button", { name: "Credit" }).dblclick();
  await sees(region(page, "Statement"), "+2,500");

  await follow(page, "Collections");
  await fillIn(page, { Name: "Paper Crane", Gifts: "1,000" });
  await press(page, "Create collection");
  await follow(page, "Sell: Paper Crane");
  await page.getByLabel("Telegram rules").check();
  await sees(region(page, "Preview"), "1,000 gifts · 10 rounds · 1 hr 45 min");
  await assertAccessible(page);
  await fillIn(page, { Gifts: "3", Rounds: "3", "First round length": "5" });
  await press(page, "Create auction");
  await sees(region(page, "New auction"), "Enter a time with its unit");
  await fillIn(page, {
    "First round length": "8s",
    "If it changes the top": "",
    "Within the last": "",
    "Most extensions": "",
  });
  await press(page, "Create auction");
  await agree(page, "Start the auction");
  await page.waitForURL(/#\/auctions\//);

  const id = page.url().split("/").at(-1);
  await server.call(`/auctions/${id}/bids`, { userId: user, amount: 700 });
  const { rounds, minBid, refundOutbid } = await server.call(`/auctions/${id}`);
  assert.deepEqual(
    [rounds.map((round) => round.durationMs), minBid, refundOutbid],
    [[8000, 300_000, 300_000], 100, true],
  );
  await sees(region(page, "Winners"), user);
  await server.rivalBid({ id }, "latecomer", 400);

  await press(page, "Cancel auction");
  await press(page, "Go back");
  assert.equal((await server.call(`/auctions/${id}`)).status, "active");
  await press(page, "Cancel auction");
  await press(page, "Cancel and refund");
  await sees(page, /^Cancelled$/);

  await follow(page, user);
  await sees(region(page, "Statement"), "Paid for gift #1");
  await follow(page, "Overview");
  await sees(region(page, "Money totals"), "Deposited2,900Withdrawn0Available2,200Held in bids0Spent700");
  await follow(page, "Past winners");
  await sees(page, "1 of 3 gifts won");
});

test("each preset makes the auction that it previews", async (t) => {
  const page = await stage.operate(t);
  for (const [preset, terms] of [
    [
      "Carry over",
      { mode: "carry_over", giftsPerRound: 10, roundDurationMs: 300_000, refundOutbid: false, ties: "first_to_enter" },
    ],
    ["Single bid", { mode: "single_bid", giftsPerRound: 10, totalRounds: 3, extension: null }],
    [
      "Telegram rules",
      {
        totalRounds: 10,
        refundOutbid: true,
        ties: "first_to_reach",
        extension: { top: 3, windowMs: 30_000, maxCount: 5 },
      },
    ],
  ]) {
    await page.goto(`${stage.server.url}/#/console/new`);
    await page.getByLabel("Telegram rules").check();
    await page.getByRole("radio", { name: new RegExp(`^${preset}`) }).check();
    await press(page, "Create auction");
    await agree(page, "Start the auction");
    await page.waitForURL(/#\/auctions\//);
    const auction = await stage.server.call(`/auctions/${page.url().split("/").at(-1)}`);
    assert.deepEqual(auction, { ...auction, ...terms, totalGifts: 30 });
  }
});

test("totals past 2^53 are exact", async (t) => {
  const before = BigInt((await stage.server.call("/totals")).deposited);
  for (const user of ["vault-1", "vault-2", "vault-3"]) await stage.server.deposit(user, Number.MAX_SAFE_INTEGER);
  const page = await stage.operate(t, "", { viewport: { width: 320, height: 640 } });
  await sees(region(page, "Money totals"), (before + 3n * BigInt(Number.MAX_SAFE_INTEGER)).toLocaleString("en-US"));
  await sees(page, "The wallets hold exactly");
  await assertAccessible(page);
});

test("markup in a collection's name is text everywhere, and its image is shown", async (t) => {
  const { server } = stage;
  const name = "<img src=x onerror=alert(1)>";
  const imageUrl = `${server.url}/assets/icon.svg?"><b>`;
  const collection = await server.call("/collections", { name, totalGifts: 1, imageUrl });
  const auction = await server.auction({ collectionId: collection.id });
  const isText = async (scope) => {
    await sees(scope, name);
    assert.equal(await scope.locator("img[src=x], b").count(), 0);
  };

  const bidder = await stage.open(t, await server.invite("<b>bold</b>", 10));
  await isText(bidder);
  await assertAccessible(bidder);
  await follow(bidder, name);
  await bid(bidder, "5");
  await sees(bidder, "You are winning");
  await isText(bidder);
  await bidder.locator(".hero .art img").waitFor();
  await server.rivalBid(auction, "plain", 6);
  await isText(notices(bidder));
  await follow(bidder, "Wallet");
  await isText(region(bidder, "Statement"));

  const operator = await stage.operate(t);
  await press(operator, `Cancel: ${name}`);
  await isText(operator.getByRole("dialog"));
  await press(operator, "Go back");
  await follow(operator, "Collections");
  await isText(region(operator, "Collections"));
});

test("any user id can be credited, and its user sees their wallet", async (t) => {
  const operator = await stage.operate(t);
  await follow(operator, "Users");
  for (const user of ["..", "samlp|".padEnd(255, "x")]) {
    await fillIn(operator, { "User id": user });
    await press(operator, "Look up");
    await sees(operator, `Wallet of ${user}`);
    await fillIn(operator, { Amount: "77" });
    await press(operator, `Credit: ${user}`);
    await sees(region(operator, "Statement"), "+77");

    const bidder = await stage.open(t, `${stage.server.url}/#token=${await stage.server.token(user)}`);
    await follow(bidder, "Wallet");
    await sees(region(bidder, "Statement"), "+77");
  }
});

test("a token that lists its roles opens the console", async (t) => {
  const token = await stage.server.sign({ sub: "kim", outcry_role: ["offline_access", "admin"] });
  await sees(await stage.open(t, `${stage.server.url}/#token=${token}`, { viewport: DESKTOP }), "Collections");
});

test("a token is pasted, kept per tab, and dropped when the server refuses it", async (t) => {
  const { server } = stage;
  const page = await stage.open(t, server.url, { expected: NETWORK_NOISE });
  const signIn = async (pasted) => {
    await fillIn(page, { Token: pasted });
    await press(page, "Sign in");
  };
  await signIn("password");
  await sees(page, "That is not a token");
  await assertAccessible(page);
  const token = await server.token("zoë");
  await signIn(token.replace(/\.[^.]+$/, ".AAAA"));
  await sees(page, "Your token has expired or is not for this server");
  await signIn(` Bearer ${token} `);
  await follow(page, "Wallet");

  const second = await page.context().newPage();
  await second.goto(`${server.url}/#token=${server.adminToken}`);
  await sees(second, "Signed in as operator");
  await page.reload();
  await sees(page, "Signed in as zoë");
  await page.goto(`${server.url}/#/console`);
  await sees(page, "This is for operators");
  await page.goto(`${server.url}/#/auctions/${"0".repeat(24)}`);
  await sees(page, "There is no such auction");
  await press(second, "Sign out");
  await sees(second, "Sign in to Outcry");
});
