// Invoices, checkouts and deposits, also when Telegram or Outcry misbehaves.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { newUser, shareOutcry, until } from "./support/rig.js";
import { LARGEST_INVOICE, refusal, throttled } from "./support/telegram.js";

const start = shareOutcry();

test("an invoice needs a Telegram user's token and an amount that Telegram takes", async (t) => {
  const [rig, user] = [await start(t), newUser()];
  const invoice = async (amount, token) => (await rig.call("invoices", { amount }, token)).body;
  const token = await rig.logIn(user);
  for (const [code, other] of [
    ["unauthorized", undefined],
    ["unauthorized", `${token}x`],
    ["unauthorized", await rig.server.sign({ sub: String(user.id), exp: Math.floor(Date.now() / 1000) - 2 })],
    ["forbidden", await rig.server.token(`0${user.id}`)],
    ["forbidden", rig.server.adminToken],
  ]) {
    assert.equal((await invoice(5, other)).code, code);
  }
  for (const amount of [0, -5, 2.5, "ten", null, LARGEST_INVOICE + 1, 2 ** 32 + 5]) {
    assert.match((await invoice(amount, token)).detail, /^amount: /);
  }

  const answers = await Promise.all(Array.from({ length: 130 }, () => invoice(5, token)));
  assert.deepEqual(new Set(answers.map(({ url, code }) => code ?? typeof url)), new Set(["string", "rate_limited"]));
  await rig.invoice(newUser(), 5);
});

test("a checkout passes only for the invoice's own user, currency and amount, and credits nothing", async (t) => {
  const [rig, user] = [await start(t), newUser()];
  const link = await rig.invoice(user, 500);
  const objection = async (...how) => (await rig.telegram.checkout(...how)).error_message;
  assert.match(await objection(newUser("ru"), link), /другому человеку/);
  for (const change of [{ currency: "USD" }, { total_amount: 499 }, { invoice_payload: "another-shop" }]) {
    assert.match(await objection(user, link, change), /not valid/);
  }
  await rig.server.call(`/users/${user.id}/freeze`, {});
  assert.match(await objection(user, link), /frozen/);
  await rig.server.call(`/users/${user.id}/unfreeze`, {});

  rig.telegram.wire.once("before", /answerPreCheckoutQuery/, () => throttled(1));
  assert.equal((await rig.telegram.checkout(user, link)).ok, true);
  await rig.assertBooks(user, []);
});

test("while Outcry is down, a payment stays unconfirmed and checkouts behind it are refused in time", async (t) => {
  const [rig, user] = [await start(t), newUser()];
  const link = await rig.invoice(user, 500);
  await rig.server.kill();
  const charge = rig.telegram.charge(user, link);
  assert.match((await rig.telegram.checkout(user, link)).error_message, /unavailable/);
  // One that hangs is down too.
  rig.outcry.once("before", /wallet/, ({ gone }) => until("the bridge gives up", () => gone.aborted));
  assert.match((await rig.telegram.checkout(user, link)).error_message, /unavailable/);
  assert.equal(rig.telegram.updates[0].message.successful_payment.telegram_payment_charge_id, charge.id);

  await rig.server.restart();
  await rig.assertBooks(user, ["DEPOSIT 500"]);
  assert.equal((await rig.server.call(`/users/${user.id}/ledger`)).data[0].requestId, charge.id);
});

test("a deposit is repeated through every answer but a final refusal, after which the stars go back", async (t) => {
  const [rig, user, rich] = [await start(t), newUser(), newUser()];
  const problems = Object.entries({ unauthorized: 401, not_found: 404, unavailable: 503, outcome_unknown: 504 });
  rig.outcry.always("before", /deposits/, () => {
    const [code, status] = problems.pop() ?? [];
    return code && { status, body: { code, detail: "" } };
  });
  await rig.topUp(user, 500);
  await rig.assertBooks(user, ["DEPOSIT 500"]);

  await rig.server.deposit(String(rich.id), Number.MAX_SAFE_INTEGER - 10);
  assert.equal((await rig.topUp(rich, 11)).isRefunded, true);
  await rig.restart();
  await rig.topUp(rich, 10);
  assert.deepEqual(await rig.ledger(rich), [`DEPOSIT ${Number.MAX_SAFE_INTEGER - 10}`, "DEPOSIT 10"]);
});

test("updates are taken when their ids start lower, as after a quiet week", async (t) => {
  const [rig, user] = [await start(t), newUser()];
  await rig.topUp(user, 5);
  rig.telegram.endPolls();
  await until("a poll has no offset", () => rig.telegram.latest.getUpdates.offset === undefined);
  rig.telegram.nextUpdateId = 12;
  await rig.topUp(user, 7);
  await rig.assertBooks(user, ["DEPOSIT 5", "DEPOSIT 7"]);
});

test("each star is credited once while Telegram repeats, delays and throttles, and answers get lost", async (t) => {
  const rig = await start(t);
  const users = Array.from({ length: 40 }, () => newUser());
  const links = await Promise.all(users.map((user, index) => rig.invoice(user, index + 1)));
  let count = 0;
  for (const wire of [rig.telegram.wire, rig.outcry]) {
    wire.always("before", /./, () => sleep((count++ * 7) % 40));
    wire.always("after", /./, () => (count++ % 5 === 0 ? "cut" : undefined));
  }
  rig.telegram.wire.once("before", /getUpdates/, () => throttled(1));
  rig.telegram.wire.once("after", /getUpdates/, () => refusal(502, "Bad Gateway"));
  rig.telegram.copies = 3;

  // Every other payment is refunded right behind itself.
  const charges = users.map((user, index) => rig.telegram.charge(user, links[index]));
  charges.filter(({ amount }) => amount % 2).forEach((charge) => rig.telegram.refund(charge));
  for (const { user, amount, isRefunded } of charges) {
    await rig.assertBooks(user, [`DEPOSIT ${amount}`, ...(isRefunded ? [`CHARGEBACK ${amount}`] : [])]);
  }
});

test("at start-up the books are compared: what was missed is made up, and the rest is reported", async (t) => {
  const rig = await start(t);
  const { telegram } = rig;
  const [missed, disputed, passing, tookBack, stranger] = Array.from({ length: 5 }, () => newUser());
  const [dispute, forgotten] = [await rig.topUp(disputed, 30), await rig.topUp(disputed, 4)];
  assert.equal(await rig.takeBack(await rig.topUp(tookBack, 50)), "refunded");
  const [missedLink, passingLink] = [await rig.invoice(missed, 10), await rig.invoice(passing, 20)];
  await rig.settled();
  await rig.kill();

  telegram.copies = 0;
  // More than a page of them.
  for (let count = 0; count < 120; count++) telegram.charge(missed, missedLink);
  telegram.charge(missed, missedLink, { affiliate: { commission_per_mille: 200, amount: 2 } });
  telegram.refund(dispute);
  telegram.refund(telegram.charge(passing, passingLink));
  telegram.invoices.set("other", { payload: "another-shop", amount: 99 });
  const foreign = [telegram.charge(stranger, "other"), telegram.charge(stranger, missedLink)];
  telegram.transactions.push({ id: "payout", amount: 1000, date: 1, receiver: { type: "fragment" } });
  telegram.transactions = telegram.transactions.filter(({ id }) => id !== forgotten.id);

  for (const loseState of [false, true]) {
    await rig.restart({ loseState });
    await rig.assertBooks(missed, Array(121).fill("DEPOSIT 10"));
    await rig.assertBooks(disputed, ["DEPOSIT 30", "DEPOSIT 4", "CHARGEBACK 30"]);
    await rig.assertBooks(passing, []);
    await rig.assertBooks(tookBack, ["DEPOSIT 50", "WITHDRAWAL 50"]);
    assert.deepEqual(await rig.ledger(stranger), []);
    const reported = (await rig.logs("a transaction is for no invoice of ours")).map((line) => line.transaction);
    assert.deepEqual(new Set(reported), new Set([...foreign.map(({ id }) => id), "payout"]));
    assert.equal((await rig.logs("a top-up is not among Telegram's transactions"))[0].charge, forgotten.id);
  }
});
