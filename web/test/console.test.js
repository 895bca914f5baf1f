// The console's forms, controls and books.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";

import {
  agree,
  assertAccessible,
  fillIn,
  follow,
  NETWORK_NOISE,
  press,
  region,
  sees,
  SMALL_PHONE,
} from "./support/browser.js";
import { setStage } from "./support/stage.js";

const stage = setStage();
const textbox = (page, name) => page.getByRole("textbox", { name, exact: true });

async function shownAuction(page) {
  await page.waitForURL(/#\/auctions\//);
  return stage.server.call(`/auctions/${page.url().split("/").at(-1)}`);
}

async function download(page, label) {
  const [file] = await Promise.all([page.waitForEvent("download"), press(page, label)]);
  return readFile(await file.path(), "utf8");
}

test("a refusal is at its field, in the form's units, and what was typed stays", async (t) => {
  const { id } = await stage.server.call("/collections", { name: "Few", totalGifts: 5 });
  const page = await stage.operate(t, `console/new/${id}`, { expected: NETWORK_NOISE });
  for (const [name, wrong, message, right] of [
    ["Gifts", "6", "does not have that many unsold gifts", "4"],
    ["Round length", "31 d", "Enter a time from 1 sec to 30 days", "2 min"],
    ["First round length", "40 d", "Enter a time from 1 sec to 30 days", ""],
    ["Rounds", "20000", "Enter a number from 1 to 10,000.", "2"],
    ["Name", "я".repeat(101), "Shorten this to 200 bytes.", "Kept"],
    ["Lowest bid", "60", "must not be more than the highest bid", "7"],
  ]) {
    await fillIn(page, { "Highest bid": "50", [name]: wrong });
    await press(page, "Create auction");
    await sees(textbox(page, name).and(page.locator("[aria-invalid]:focus")).locator(".."), message);
    await fillIn(page, { [name]: right });
  }
  await page.getByLabel("Telegram rules").check();
  await follow(page, "Overview");
  await follow(page, "New auction");
  await sees(region(page, "Preview"), "4 gifts · 2 rounds · 4 min");
  const values = ["Name", "Lowest bid", "Within the last"].map((name) => textbox(page, name).inputValue());
  assert.deepEqual(await Promise.all(values), ["Kept", "7", "30 sec"]);
});

test("the preview is the auction that is made, on any schedule, and a scheduled one can be edited", async (t) => {
  const page = await stage.operate(t, "console/new", { expected: NETWORK_NOISE });
  const rows = (name) => region(page, name).getByRole("row").allTextContents();
  await fillIn(page, { Gifts: "10", Rounds: "6" });
  await sees(region(page, "Preview"), "10 gifts · 6 rounds · 30 min");
  await page.getByLabel("Start", { exact: true }).fill("2099-03-04T15:30");
  await page.getByLabel("Public").check();
  const previewed = await rows("Preview");
  await press(page, "Create auction");
  await agree(page, "Schedule the auction");
  const made = await shownAuction(page);
  assert.deepEqual([made.totalRounds, made.public], [6, true]);
  await sees(region(page, "Schedule"), "Start: Mar 4, 2099, 3:30");
  assert.deepEqual(await rows("Schedule"), previewed);

  await press(page, "Edit");
  await page.getByLabel("Set each round separately").check();
  await fillIn(page, { "List of rounds": "5, 1 h\n2, 90 s × 2", "Highest bid": "900" });
  await press(page, "Save");
  await agree(page, "Save", { Reason: "a longer start" });
  const { rounds, maxBid, startsAt } = await shownAuction(page);
  const short = { durationMs: 90_000, gifts: 2 };
  assert.deepEqual(
    [rounds, maxBid, startsAt],
    [[{ durationMs: 3_600_000, gifts: 5 }, short, short], 900, made.startsAt],
  );
  await sees(region(page, "Schedule"), "9 gifts · 3 rounds · 1 hr 3 min");
});

test("an image that does not load is asked about, and a collection can be edited", async (t) => {
  const page = await stage.operate(t, "console/collections", { expected: NETWORK_NOISE });
  await fillIn(page, { Name: "Tpyo", Gifts: "3", "Image address": `${stage.server.url}/assets/none.png` });
  await press(page, "Create collection");
  await agree(page, "Go back");
  await sees(region(page, "New collection"), "No image loads from this address.");
  await fillIn(page, { "Image address": `${stage.server.url}/assets/icon.svg` });
  await press(page, "Create collection");
  await press(page, "Edit: Tpyo");
  await agree(page, "Save", { Name: "Typo" });
  await sees(region(page, "Collections"), "Typo");
});

test("an operator sees who leads, and each control of an auction asks and is logged with its reason", async (t) => {
  const { server } = stage;
  const auction = await server.auction({ name: "Busy" });
  for (let rank = 1; rank <= 22; rank++) await server.rivalBid(auction, `user-${rank}`, 100 - rank);
  const page = await stage.operate(t, `auctions/${auction.id}`);
  await sees(region(page, "Leaderboard"), "1user-199");
  await press(page, "Lower");
  await press(page, "Void: user-22");
  await assertAccessible(page);
  await agree(page, "Void and refund", { Reason: "a stolen card" });
  await sees(page, "21 bidders");
  for (const [control, action, texts] of [
    ["Pause", "Pause", { Reason: "payments are down" }],
    ["Resume", "Resume"],
    ["Edit", "Save", { Name: "Busier" }],
  ]) {
    await press(page, control);
    await agree(page, action, texts);
  }
  const before = await shownAuction(page);
  await press(page, "Extend round");
  await agree(page, "Extend", { "Time to add": "5 min" });
  const { name, paused, roundEndTs } = await shownAuction(page);
  assert.deepEqual([name, paused, roundEndTs], ["Busier", false, before.roundEndTs + 300_000]);

  await page.goto(`${server.url}/#/console/books`);
  const entries = region(page, "Log of actions").getByRole("listitem");
  await sees(entries.filter({ hasText: /Bid voided.*user-22.*operator/ }), "a stolen card");
  await sees(entries.filter({ hasText: "Auction paused" }), "payments are down");
  assert.match(await download(page, "Ledger as CSV"), /user-22,\d+,REFUND,78/);
});

test("revenue follows a revoked gift, and winners download", async (t) => {
  const { server } = stage;
  await server.deposit("champion", 400);
  const auction = await server.closingAuction({}, { champion: 400 });
  await auction.resume();
  const page = await stage.operate(t, `auctions/${auction.id}`);
  await Promise.all([sees(region(page, "Operator"), "Revenue400"), sees(page, /^Finished$/)]);
  assert.match(await download(page, "Winners as CSV"), /champion/);
  await press(page, "Revoke: #1");
  await page.getByLabel("Give 400 back to champion").check();
  await agree(page, "Revoke");
  await Promise.all([sees(region(page, "Operator"), "Revenue0"), sees(region(page, "Winners"), "Revoked")]);
  assert.equal((await server.call("/users/champion/wallet")).available, 400);
});

test("a user's view has their bids, withdrawals, chargebacks and freezing; a viewer's only shows", async (t) => {
  const { server } = stage;
  const auction = await server.auction({ name: "Watched" });
  await server.rivalBid(auction, "suspect", 100);
  await server.deposit("suspect", 50);
  const page = await stage.operate(t, "console/users/suspect", { viewport: SMALL_PHONE, expected: NETWORK_NOISE });
  await sees(region(page, "Bids"), /Watched.*Winning · Place 1/);
  for (const [kind, amount, outcome] of [
    ["Withdraw", "51", "does not have that much available"],
    ["Withdraw", "20", "Withdrew 20 from suspect."],
    ["Charge back", "200", "It owes 70"],
  ]) {
    await page.getByRole("radio", { name: kind }).check();
    await fillIn(page, { Amount: amount });
    await press(page, `${kind}: suspect`);
    await agree(page, kind);
    await sees(page, outcome);
  }
  await assertAccessible(page);
  for (const action of ["Unfreeze", "Freeze"]) {
    await press(page, action);
    await agree(page, action);
    assert.equal((await server.call("/users/suspect/wallet")).frozen, action === "Freeze");
  }

  await server.rivalBid(auction, "honest", 5);
  await page.goto(`${server.url}/#token=${await server.token("support", "--role", "viewer")}`);
  await sees(page, "Console, read-only");
  for (const [address, text, buttons] of [
    ["console/", "Watched", ["Sign out"]],
    ["console/collections", "Watched", ["Sign out"]],
    ["console/users/honest", "Watched", ["Sign out", "Look up", "Ledger as CSV"]],
    [`auctions/${auction.id}`, "honest", ["Winners as CSV"]],
  ]) {
    await page.goto(`${server.url}/#/${address}`);
    await sees(page, text);
    assert.deepEqual(await page.locator("main").getByRole("button").allTextContents(), buttons);
  }
});
