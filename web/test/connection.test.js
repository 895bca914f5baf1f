// The page under a server that restarts, a socket that fails, a hidden tab and a wrong clock.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  bid,
  hasBalance,
  NETWORK_NOISE,
  notices,
  pressCalmly,
  region,
  sees,
  setHidden,
  until,
} from "./support/browser.js";
import { setStage } from "./support/stage.js";

const stage = setStage();

test("an open page lives through a restart of the server", async (t) => {
  const { server } = stage;
  const auction = await server.auction();
  const page = await stage.open(t, await server.invite("steady", 1000, auction), { expected: NETWORK_NOISE });
  await bid(page, "100");
  await sees(page, "You are winning");

  await server.kill();
  await sees(page, "The server cannot be reached");
  await server.restart();
  await server.rivalBid(auction, "early", 300);
  await sees(region(page, "Your bid"), "You are below the line");
  await page.getByText("Reconnecting").waitFor({ state: "hidden" });

  // With polling out of the way, only the socket can bring this.
  await page.route("**/dashboard", (route) => route.abort());
  await server.rivalBid(auction, "late", 400);
  await pressCalmly(page, "Raise to 401");
  await sees(page, "You are winning");
  await hasBalance(page, "599");
});

test("without a socket the page polls, and a hidden tab stops until it is shown", async (t) => {
  const { server } = stage;
  const auction = await server.auction();
  const page = await stage.tab(t);
  await page.routeWebSocket(/\/ws\//, (socket) => socket.close());
  await page.clock.install();
  await page.addInitScript(() => {
    const { fetch } = window;
    window.polls = 0;
    window.fetch = (path, options) => {
      window.polls += Number(path.endsWith("/dashboard"));
      return fetch(path, options);
    };
  });
  const polls = () => page.evaluate(() => window.polls);
  await page.goto(await server.invite("poller", 1000, auction));
  await sees(page, "Live updates are down");
  await sees(page, "Open place");
  await server.rivalBid(auction, "seen", 111);
  await sees(region(page, "Leaderboard"), "111");

  await setHidden(page, true);
  const before = await polls();
  await server.rivalBid(auction, "unseen", 222);
  for (let jumps = 0; jumps < 3; jumps++) await page.clock.fastForward(30_000);
  assert.equal(await polls(), before);
  await setHidden(page, false);
  assert((await polls()) > before, "it refreshes at once");
  await sees(region(page, "Leaderboard"), "222");
});

test("a hidden tab keeps its socket, and says in its title that it was outbid", async (t) => {
  const auction = await stage.server.auction({ name: "Jade Kite" });
  const page = await stage.tab(t);
  let sockets = 0;
  page.on("websocket", () => sockets++);
  await page.goto(await stage.server.invite("away", 1000, auction));
  await bid(page, "100");
  await sees(page, "You are winning");
  await setHidden(page, true);
  await stage.server.rivalBid(auction, "present", 200);
  await until("the title tells", async () => (await page.title()) === "(You were outbid) Jade Kite · Outcry");
  await setHidden(page, false);
  await sees(notices(page), "You were outbid");
  assert.deepEqual([await page.title(), sockets], ["Jade Kite · Outcry", 1]);
});

test("a socket that goes silent is replaced", async (t) => {
  const auction = await stage.server.auction();
  const page = await stage.tab(t);
  let sockets = 0;
  await page.routeWebSocket(/\/ws\//, (socket) => ++sockets > 1 && socket.connectToServer());
  await page.clock.install();
  await page.goto(await stage.server.invite("patient", 1000, auction));
  await sees(page, "Open place");
  await page.clock.fastForward(13_000);
  await until("it reconnects", () => sockets > 1);
  await stage.server.rivalBid(auction, "heard", 333);
  await sees(region(page, "Leaderboard"), "333");
});

test("a socket that newer ones replace comes back only when its tab is in use, and no URL holds its token", async (t) => {
  const { server } = stage;
  const [auction, page, urls] = [await server.auction(), await stage.tab(t), []];
  page.on("websocket", (socket) => urls.push(socket.url()));
  await page.clock.install();
  const link = await server.invite("collector", 1000, auction);
  await page.goto(link);
  await server.rivalBid(auction, "first", 111);
  await sees(region(page, "Leaderboard"), "111");

  const [url, token] = [`${server.url.replace("http", "ws")}/ws/auction`, link.match(/token=([^&]+)/)[1]];
  const others = Array.from({ length: 16 }, () => new WebSocket(url, ["outcry", `bearer.${token}`]));
  t.after(() => others.forEach((socket) => socket.close()));
  await sees(page, "Live updates are down");
  await page.clock.fastForward(30_000);
  assert.deepEqual(urls, [url]);
  await page.evaluate(() => dispatchEvent(new Event("focus")));
  await page.getByText("Live updates are down").waitFor({ state: "hidden" });
  assert.deepEqual(urls, [url, url]);
});

test("a subscription that is refused for now is sent again", async (t) => {
  const auction = await stage.server.auction();
  const page = await stage.tab(t);
  const refusals = ["unavailable", "rate_limited"];
  await page.routeWebSocket(/\/ws\//, (socket) => {
    const server = socket.connectToServer();
    socket.onMessage((message) => {
      const code = refusals.shift();
      if (code) socket.send(JSON.stringify({ type: "error", data: { code, auctionId: auction.id } }));
      else server.send(message);
    });
  });
  await page.goto(await stage.server.invite("refused", 1000, auction));
  await sees(page, "Open place");
  await stage.server.rivalBid(auction, "followed", 444);
  await sees(region(page, "Leaderboard"), "444");
});

for (const errorMs of [10_000, -10_000]) {
  test(`the countdown follows the server on a device whose clock is off by ${errorMs} ms`, async (t) => {
    const auction = await stage.server.auction();
    const page = await stage.tab(t);
    await page.clock.setSystemTime(Date.now() + errorMs);
    await page.goto(await stage.server.invite("adrift", 1, auction));
    const deviceErrorMs = (await page.evaluate(() => Date.now())) - Date.now();
    assert(deviceErrorMs * Math.sign(errorMs) > 5000, `the device's clock is off by only ${deviceErrorMs} ms`);
    await until("the countdown is within 2 s of the server's", async () => {
      const [minutes, seconds] = (await page.getByRole("timer").textContent()).split(":").map(Number);
      return Math.abs((60 * minutes + seconds) * 1000 - (auction.roundEndTs - Date.now())) < 2000;
    });
  });
}
