// A newcomer's first minute with `outcry demo`.

import assert from "node:assert/strict";
import { test } from "node:test";

import { bid, bidButton, hasBalance, launch, NETWORK_NOISE, newTab, notices, region, sees } from "./support/browser.js";
import { run } from "./support/server.js";

test("a newcomer lands in a live auction, bids, is outbid, raises and wins", async (t) => {
  const browser = await launch();
  // A bot may move the price between the tap and the server, which the browser logs as a refused request.
  const page = await newTab(t, browser, { expected: new RegExp(`${NETWORK_NOISE.source}.* 409`) });
  const operator = await newTab(t, browser);
  const demo = run("demo", "--listen", "127.0.0.1:0");
  t.after(() => Promise.all([browser.close(), demo.stop()]));
  const url = await demo.nextLine();
  const elsewhere = [];
  page.on("request", (request) => request.url().startsWith(url) || elsewhere.push(request.url()));

  const response = await page.goto(url);
  assert.doesNotMatch(response.headers()["content-security-policy"], /unsafe/);
  await hasBalance(page, "10,000");
  await sees(region(page, "Leaderboard"), /Paddle \d/);
  await page.getByRole("img", { name: "The price to win went from" }).waitFor();

  // With this long to go, some bot is sure to beat the lowest winning bid.
  await sees(page.getByRole("timer"), /^0:(1[5-9]|[2-5]\d)$/);
  await bidButton(page).click();
  // If a bot had only just moved the price, the page asks first.
  if (await page.getByRole("dialog").isVisible()) await bidButton(page.getByRole("dialog")).click();
  await sees(region(page, "Your bid"), "You are below the line");
  await bid(page, "3,000");
  await sees(page, "You are winning");
  await sees(notices(page), "You won #");
  await hasBalance(page, "7,000");
  assert.deepEqual(elsewhere, []);

  await operator.goto(await demo.nextLine());
  await sees(operator, "The wallets hold exactly");
});
