// The page in Russian, behind a proxy, in a frame, and on a slow line.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { gzipSync } from "node:zlib";

import {
  assertAccessible,
  bid,
  fillIn,
  follow,
  hasBalance,
  press,
  region,
  sees,
  SMALL_PHONE,
} from "./support/browser.js";
import { behindNginx } from "./support/nginx.js";
import { serve } from "./support/server.js";
import { setStage } from "./support/stage.js";

const stage = setStage("--allow-origin", "*");

test("the page speaks the browser's language, until it is switched", async (t) => {
  const auction = await stage.server.auction({ totalGifts: 22, minBid: 1500 });
  const link = await stage.server.invite("ivan", 20_000, auction);
  const page = await stage.open(t, link, { locale: "ru-RU", viewport: SMALL_PHONE });
  await sees(page, "22 подарка в этом раунде");
  await sees(page, /Начало: \d+ \p{sc=Cyrillic}+/u);
  await press(page, "Поставить 1 500");
  await sees(page, "Вы выигрываете");
  assert.equal(await page.locator("html").getAttribute("lang"), "ru");
  await assertAccessible(page);
  await press(page, "English");
  await hasBalance(page, "18,500");
  await page.reload();
  await sees(page, "You are winning");
});

test("the heaviest visit, an operator's in Russian, loads under 100 KB compressed", async (t) => {
  const page = await stage.tab(t, { locale: "ru" });
  const bodies = new Map();
  page.on("response", (response) =>
    bodies.set(
      response.url(),
      response.body().catch(() => ""),
    ),
  );
  await page.goto(`${stage.server.url}/#token=${stage.server.adminToken}`);
  await follow(page, "Новый аукцион");
  await sees(page, "30 подарков · 3 раунда · 15 мин");
  const files = await Promise.all([...bodies].filter(([url]) => /\/(assets\/.*)?$/.test(url)).map(([, body]) => body));
  const bytes = files.reduce((sum, body) => sum + gzipSync(body).length, 0);
  t.diagnostic(`${files.length} files, ${bytes} bytes`);
  assert(files.length > 40 && bytes < 100_000, `${files.length} files, ${bytes} bytes`);
});

test("it works behind an nginx that ends TLS and strips a prefix", async (t) => {
  const { server } = stage;
  const [address, auction] = [await behindNginx(t, server.url), await server.auction()];
  const page = await stage.tab(t, { ignoreHTTPSErrors: true });
  const strays = [];
  page.on("request", (request) => request.url().startsWith(address) || strays.push(request.url()));
  await page.goto(`${address}#token=${server.adminToken}`);
  await follow(page, "Users");
  await fillIn(page, { "User id": "a/../b" });
  await press(page, "Look up");
  await fillIn(page, { Amount: "500" });
  await press(page, "Credit: a/../b");
  await sees(page, "Credited 500");

  await page.goto(`${address}/#token=${await server.token("a/../b")}&auction=${auction.id}`);
  await bid(page, "100");
  await sees(page, "Your bid of 100 is in.");
  // With polling out of the way, only the socket can bring this.
  await page.route("**/dashboard", () => {});
  await server.rivalBid(auction, "direct", 222);
  await sees(region(page, "Leaderboard"), "222");
  assert.deepEqual(strays, []);
});

test("an origin that is allowed by name may frame the page, and * allows none", async (t) => {
  const shop = createServer((request, response) => {
    const src = new URL(request.url, "http://shop").searchParams.get("src");
    response.setHeader("content-type", "text/html").end(`<iframe src="${src}" width="360" height="700"></iframe>`);
  }).listen(0, "127.0.0.1");
  await once(shop, "listening");
  const origin = `http://localhost:${shop.address().port}`;
  const server = await serve("--allow-origin", `*,${origin}`);
  const page = await stage.tab(t, { expected: /frame-ancestors/ });
  t.after(() => Promise.all([server.stop(), shop.close()]));
  const frame = async (origin, link) => {
    await page.goto(`${origin}/?src=${encodeURIComponent(link)}`);
    return page.frameLocator("iframe");
  };

  const link = await server.invite("framed", 100, await server.auction());
  const framed = await frame(origin, link);
  await bid(framed, "40");
  await hasBalance(framed, "60");
  for (const [stranger, src] of [
    [origin.replace("localhost", "127.0.0.1"), link],
    [origin, stage.server.url],
  ]) {
    const isRefusal = (message) => message.text().includes("frame-ancestors");
    await Promise.all([page.waitForEvent("console", isRefusal), frame(stranger, src)]);
  }
});
