// No money moves that its owner or the operator did not mean to move.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  agree,
  bid,
  bidButton,
  fillIn,
  hasBalance,
  loseAnswers,
  NETWORK_NOISE,
  press,
  region,
  sees,
} from "./support/browser.js";
import { setStage } from "./support/stage.js";

const stage = setStage();
const wallet = (user) => stage.server.call(`/users/${user}/wallet`);

/** A finger on its way down: it lands on the bid button just after that has changed to match `label`. */
function tapOnChange(page, label) {
  return bidButton(page).evaluate((button, source) => {
    const observer = new MutationObserver(() => {
      if (!new RegExp(source).test(button.textContent)) return;
      observer.disconnect();
      setTimeout(() => button.click());
    });
    observer.observe(button, { childList: true });
  }, label.source);
}

test("a price that jumps just before a tap is asked about", async (t) => {
  const { server } = stage;
  const auction = await server.auction({ minBid: 100 });
  const page = await stage.open(t, await server.invite("startled", 10_000, auction));
  await tapOnChange(page, /9,001/);
  await server.rivalBid(auction, "whale", 9000);
  await sees(page.getByRole("dialog"), "Bid 9,001?");
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  assert.equal((await wallet("startled")).locked, 0);

  await page.locator("form > button:not([aria-disabled])").waitFor();
  await tapOnChange(page, /9,501/);
  await server.rivalBid(auction, "orca", 9500);
  await agree(page, "Bid 9,501");
  await hasBalance(page, "499");
});

test("Raise as the round closes buys no second gift, and one that is meant leaves the first win on show", async (t) => {
  const { server } = stage;
  await server.deposit("twice", 999);
  const terms = { maxWinsPerUser: 2, rounds: [{ durationMs: 600_000, gifts: 1 }] };
  const auction = await server.closingAuction(terms, { twice: 100 });
  const page = await stage.open(t, await server.invite("twice", 1, auction), { expected: NETWORK_NOISE });
  await sees(page, "You are winning");
  await page.locator(".bid form > button").evaluate((button) => {
    // Hidden while the auction is paused.
    const tap = () => (button.textContent.startsWith("Bid") ? button.click() : requestAnimationFrame(tap));
    tap();
  });
  await auction.resume();
  await sees(page, "so it was not raised");
  assert.equal((await server.call(`/auctions/${auction.id}`)).acceptedBids, 1);

  await page.waitForTimeout(1100);
  await bid(page, "300");
  await sees(page.getByRole("dialog"), "for one more gift");
  await agree(page, "Bid 300");
  await hasBalance(page, "600");
  await page.reload();
  await sees(page, "You are winning");
  await sees(page, "Your wins here: #1");
  await region(page, "Winners").getByRole("row", { name: "#1 You 100" }).waitFor();
});

test("a credit whose answer was lost counts once, after a reload too, and says so", async (t) => {
  const page = await stage.operate(t, "console/users/lucky", { expected: NETWORK_NOISE });
  const credit = async () => {
    await fillIn(page, { Amount: "500" });
    await press(page, "Credit: lucky");
  };
  await loseAnswers(page);
  await credit();
  await sees(page, "this may have gone through");
  await page.reload();
  await sees(page, "Credit, 500: no answer came");
  await credit();
  await sees(page, "Already credited");
  assert.equal((await wallet("lucky")).available, 500);

  await credit();
  await sees(page, "Credited 500 to lucky.");
  assert.equal((await wallet("lucky")).available, 1000);
});

test("a credit goes to the user on show, and asks if another id was typed", async (t) => {
  const page = await stage.operate(t, "console/users/shown");
  await fillIn(page, { "User id": "typed", Amount: "70" });
  await press(page, "Credit: shown");
  await sees(page.getByRole("dialog"), "Credit 70 to shown?");
  assert.equal((await wallet("shown")).available, 0);
  await agree(page, "Credit");
  await sees(page, "Credited 70 to shown.");
  assert.deepEqual([(await wallet("shown")).available, (await wallet("typed")).available], [70, 0]);
});

test("Enter creates no auction, and replacing one names it and its bids first", async (t) => {
  const { server } = stage;
  const { id } = await server.call("/collections", { name: "Opal Moth", totalGifts: 9 });
  const live = await server.auction({ collectionId: id, name: "First drop" });
  for (const user of ["one", "two"]) await server.rivalBid(live, user, 5);
  const statuses = async () => (await server.call(`/auctions?collectionId=${id}`)).data.map((it) => it.status);
  const page = await stage.operate(t, `console/new/${id}`, { expected: NETWORK_NOISE });
  await page.getByLabel("cancel and replace it").check();
  await page.getByRole("textbox", { name: "Name" }).press("Enter");
  await sees(page.getByRole("dialog"), "9 gifts · 3 rounds · 15 min");
  await sees(page.getByRole("dialog"), "This cancels “First drop” at once, and refunds its 2 active bids.");
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  assert.deepEqual(await statuses(), ["active"]);

  await press(page, "Create auction");
  await agree(page, "Cancel it and create");
  await page.waitForURL(/#\/auctions\//);
  assert.match((await statuses()).join(), /^(finalizing|cancelled),active$/);
});
