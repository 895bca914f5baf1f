// The page as a Mini App, in a real browser behind the manual's nginx, inside stand-ins for Telegram's clients.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { after, test } from "node:test";

import * as browser from "../../web/test/support/browser.js";
import { behindNginx } from "../../web/test/support/nginx.js";
import { setStage } from "../../web/test/support/stage.js";
import { newUser, Rig, until } from "./support/rig.js";
import { initData } from "./support/telegram.js";

const { agree, assertAccessible, bid, fillIn, follow, hasBalance, NETWORK_NOISE, press, sees } = browser;
const DARK = { bg_color: "#17212b", secondary_bg_color: "#232e3c", text_color: "#f5f5f5" };
const LIGHT = { bg_color: "#ffffff", secondary_bg_color: "#f1f1f1", text_color: "#000000" };

/** The web client frames the page that its fragment names, and passes events to and from the test. */
const webClient = createServer((_, response) => {
  response.setHeader("content-type", "text/html").end(`<iframe width="360" height="760"></iframe><script>
    document.querySelector("iframe").src = decodeURIComponent(location.hash.slice(1));
    onmessage = ({ data }) => hear(JSON.parse(data).eventType, JSON.parse(data).eventData);
  </script>`);
}).listen(0, "127.0.0.1");
await once(webClient, "listening");
after(() => webClient.close());
const WEB_CLIENT = `http://localhost:${webClient.address().port}`;
const stage = setStage("--allow-origin", WEB_CLIENT);

/** How each kind of client opens the page, giving what shows it, and how it sends an event. */
const CLIENTS = {
  "an app": {
    async open(page, link) {
      const postEvent = "(type, data) => hear(type, JSON.parse(data))";
      await page.addInitScript(`window.TelegramWebviewProxy = { postEvent: ${postEvent} }`);
      await page.goto(link);
      return page;
    },
    send: ([type, data]) => window.Telegram.WebView.receiveEvent(type, data),
  },
  "the web client": {
    async open(page, link) {
      await page.goto(`${WEB_CLIENT}/#${encodeURIComponent(link)}`);
      return page.frameLocator("iframe");
    },
    send: ([eventType, eventData]) => frames[0].postMessage(JSON.stringify({ eventType, eventData }), "*"),
  },
};

/** Launches the page, under a path prefix. */
async function launch(t, client, data, query = "") {
  const rig = await Rig.start(t, stage.server);
  const manual = await readFile(new URL("../../docs/telegram.md", import.meta.url), "utf8");
  const locations = /```nginx\n(.*?)```/s.exec(manual)[1].replaceAll("location /", "location /drops/");
  const address = await behindNginx(t, stage.server.url, locations.replace("http://127.0.0.1:3002", rig.url));

  const page = await stage.tab(t, { viewport: browser.SMALL_PHONE, ignoreHTTPSErrors: true, expected: NETWORK_NOISE });
  const heard = [];
  await page.exposeFunction("hear", (type, data) => void heard.push({ type, data }));
  const fragment = new URLSearchParams({ tgWebAppData: data, tgWebAppThemeParams: JSON.stringify(DARK) });
  const view = await client.open(page, `${address}/${query}#${fragment}`);
  const send = (type, data) => page.evaluate(client.send, [type, data]);

  /** Waits for the page to open an invoice, and ends it with this status. Gives its amount. */
  async function checkOut(user, status) {
    const isInvoice = ({ type }) => type === "web_app_open_invoice";
    await until("an invoice is opened", () => heard.some(isInvoice));
    const [{ data }] = heard.splice(heard.findIndex(isInvoice), 1);
    const link = `https://t.me/$${data.slug}`;
    if (status === "paid") await rig.telegram.pay(user, link);
    await send("invoice_closed", { slug: data.slug, status });
    return rig.telegram.invoices.get(link).amount;
  }
  return { rig, page, view, heard, send, checkOut };
}

for (const [name, client] of Object.entries(CLIENTS)) {
  test(`in ${name}, a user lands in the auction, tops up by just what the bid lacks, and bids`, async (t) => {
    const [user, auction] = [newUser(), await stage.server.auction({ name: "Brass Owl" })];
    await stage.server.deposit(String(user.id), 30);
    const query = `?tgWebAppStartParam=${auction.id}`;
    const { view, heard, send, checkOut } = await launch(t, client, initData(user), query);
    await view.getByRole("heading", { name: "Brass Owl" }).waitFor();
    await until("leave is asked", () => heard.some(({ type }) => type === "web_app_request_write_access"));
    assert(heard.some(({ type }) => type === "web_app_ready"));

    const look = () =>
      view.locator("body").evaluate((body) => {
        const { colorScheme, backgroundColor } = getComputedStyle(body);
        return `${colorScheme} ${backgroundColor}`;
      });
    assert.equal(await look(), "dark rgb(35, 46, 60)");
    await send("theme_changed", { theme_params: LIGHT });
    await until("the theme changes", async () => (await look()) === "light rgb(241, 241, 241)");

    await fillIn(view, { "Your bid": "100" });
    await press(view, "Top up");
    await checkOut(user, "failed");
    await sees(view, "The payment did not go through.");
    await press(view, "Top up");
    assert.equal(await checkOut(user, "paid"), 70);
    await hasBalance(view, "100");
    await bid(view, "100");
    await sees(view, "You are winning");
  });
}

test("in the wallet a user tops up and takes that back, across a reload and an expired token", async (t) => {
  const user = { ...newUser(), allows_write_to_pm: true };
  const { rig, page, heard, checkOut } = await launch(t, CLIENTS["an app"], initData(user));
  await follow(page, "Wallet");
  await sees(page, "There is no top-up to take back.");
  await press(page, "Top up");
  await agree(page, "Pay with Stars", { Stars: "250" });
  assert.equal(await checkOut(user, "paid"), 250);
  await hasBalance(page, "250");

  const token = await stage.server.sign({ sub: String(user.id), exp: 1 });
  await page.route("**/telegram/session", (route) => route.fulfill({ json: { token } }), { times: 1 });
  await page.reload();
  await page.getByRole("button", { name: "Take back" }).waitFor();
  await assertAccessible(page, ["dark"]);
  await press(page, "Take back");
  await agree(page, "Take back");
  await sees(page, "There is no top-up to take back.");
  await rig.assertBooks(user, ["DEPOSIT 250", "WITHDRAWAL 250"]);
  assert(!heard.some(({ type }) => type === "web_app_request_write_access"));
});

test("a launch that is over a day old says what to do, in the user's language", async (t) => {
  const { page } = await launch(t, CLIENTS["an app"], initData(newUser("ru"), { auth_date: 1 }));
  await sees(page, "Закройте страницу и откройте её снова из Telegram.");
});

test("other visitors load nothing of it", async (t) => {
  const page = await stage.tab(t);
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  await page.goto(await stage.server.invite("visitor", 100));
  await follow(page, "Wallet");
  await sees(page, "Deposit");
  assert.doesNotMatch(requests.join(), /telegram/);
});
