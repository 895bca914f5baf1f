// Log-in, the bot's commands, and starting up.

import assert from "node:assert/strict";
import { test } from "node:test";

import { newUser, PUBLIC_URL, shareOutcry, until } from "./support/rig.js";
import { BOT_TOKEN, initData } from "./support/telegram.js";

const start = shareOutcry();
const HOUR = 3600;
const now = () => Math.floor(Date.now() / 1000);

test("launch data becomes a bidder's token for an hour", async (t) => {
  const [rig, user] = [await start(t), newUser()];
  const fields = { auth_date: now() - 23 * HOUR, start_param: "", chat_instance: "-42", novelty: "a=b&c" };
  const { status, body } = await rig.call("session", { initData: initData(user, fields) });
  assert.deepEqual([status, body.userId], [200, String(user.id)]);

  const { exp, ...claims } = JSON.parse(Buffer.from(body.token.split(".")[1], "base64url"));
  assert.deepEqual(claims, { sub: String(user.id) });
  assert(Math.abs(exp - now() - HOUR) < 60);
  const headers = { authorization: `Bearer ${body.token}` };
  assert.equal((await fetch(`${rig.server.url}/users/${user.id}/wallet`, { headers })).status, 200);
  assert.equal((await fetch(`${rig.server.url}/totals`, { headers })).status, 403);
});

test("any other launch data is refused", async (t) => {
  const [rig, user] = [await start(t), newUser()];
  const good = initData(user, { auth_date: now(), b: "1" });
  const cases = [
    ["is over a day old", initData(user, { auth_date: now() - 24 * HOUR - 5 })],
    ["has no auth_date", initData(user, { auth_date: "soon" })],
    ["names no user", initData(user, { user: "{}" })],
    ["has a wrong hash", initData(user, {}, "4243:another")],
    ["has a wrong hash", good.replace(String(user.id), "1")],
    ["has a wrong hash", good.replace(/signature=\w+&/, "")],
    ["has a wrong hash", good.slice(0, -2)],
    ["has a wrong hash", `${good}&more=1`],
    ["repeats a field", `${good}&b=1`],
    ["repeats a field", `${good}&%68ash=00`],
    ["has a field that spans lines", good.replace("&b=1", "%0Ab=1")],
    ["has no hash", ""],
  ];
  for (const [fault, initData] of cases) {
    const { status, body } = await rig.call("session", { initData });
    assert.deepEqual([status, body.code, body.detail], [401, "unauthorized", `initData ${fault}`]);
  }
  for (const [body, code] of [
    ["{", "invalid_request"],
    [{ initData: 5 }, "invalid_request"],
    [{ initData: "x".repeat(20_000) }, "too_large"],
    [undefined, "method_not_allowed"],
  ]) {
    assert.equal((await rig.call("session", body)).body.code, code);
  }
});

test("the bot answers its commands in the user's language, and only in private", async (t) => {
  const flags = { "--support-contact": "@shop_help", "--terms-url": "https://drops.example/terms" };
  const { telegram } = await start(t, flags);
  assert.equal(telegram.latest.setChatMenuButton.menu_button.web_app.url, PUBLIC_URL);

  telegram.write(newUser(), { text: "/start", chat: { id: -100, type: "group" } });
  telegram.write(newUser(), { text: "hello" });
  // Neither what cannot be read nor what is unknown holds up the rest.
  telegram.push({ message: { chat: "?" } });
  telegram.push({ novelty: {} });
  const cases = [
    [newUser("en"), "/start ref", /^Bid for/],
    [newUser("ru-RU"), "/start", /^Делайте ставки/],
    [newUser("de"), "/paysupport@drops_bot", /take back a top-up.*@shop_help$/s],
    [newUser("ru"), "/terms", /Полные условия: https:\/\/drops.example\/terms$/],
  ];
  for (const [user, text] of cases) telegram.write(user, { text });
  await until("each is answered", () => cases.every(([user]) => telegram.messagesTo(user).length > 0));
  for (const [user, , expected] of cases) assert.match(telegram.messagesTo(user)[0].text, expected);
  assert.equal(telegram.messages.length, cases.length);
});

test("a wrong setting stops the start with its name, and no error shows the token", async (t) => {
  const rig = await start(t);
  const cases = [
    [{}, /--state-dir.*another bridge is using it/],
    [{ "--bot-token": `${BOT_TOKEN} ` }, /--bot-token must be as BotFather gave it/],
    [{ "--bot-token": `${BOT_TOKEN}x`, "--state-dir": `${rig.directory}/other` }, /Telegram refuses --bot-token/],
    [{ "--jwt-secret": "short" }, /at least 32 bytes/],
    [{ "--public-url": "http://drops.example" }, /--public-url.*must be https/],
    [{ "--url": "localhost:3000" }, /--url.*must be an http or https URL/],
  ];
  for (const [changes, expected] of cases) {
    const bridge = rig.spawn(changes);
    await assert.rejects(async () => [await bridge.nextLine(), await bridge.nextLine()], expected);
    assert(!bridge.log().includes(BOT_TOKEN));
  }

  // The rig looks for the token in the log.
  const link = /createInvoiceLink/;
  const failures = [() => "cut", ({ url }) => ({ status: 502, body: `<h1>No route to ${url}</h1>` })];
  for (const failure of failures) {
    rig.telegram.wire.once("before", link, failure);
    assert.equal((await rig.callAs(newUser(), "invoices", { amount: 5 })).body.code, "unavailable");
  }
  await until("both are logged", async () => (await rig.logs("cannot make an invoice")).length === failures.length);
});
