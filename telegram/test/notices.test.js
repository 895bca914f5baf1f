// Notices of wins and lost places. The 30 s between two outbid notices are played on a clock in src/notices/queue.rs.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";

import { newUser, PUBLIC_URL, shareOutcry, until } from "./support/rig.js";
import { refusal, throttled } from "./support/telegram.js";

const start = shareOutcry();
const NAME = "<b>Owl</b> *_[x](y)";

const payments = (bids) => bids.map(({ userId, amount }) => ({ userId, amount, requestId: randomUUID() }));
const bid = ({ server }, auction, user, amount) => server.rivalBid(auction, String(user.id), amount);

/** Funds the bids, and places them together. */
async function bidAll({ server }, auction, bids) {
  await server.call("/deposits/batch", { items: payments(bids) });
  const { results } = await server.call(`/auctions/${auction.id}/bids/batch`, { items: bids });
  assert(results.every((result) => result.paddle));
}

/** Runs an auction in which each of these bids wins a gift. */
async function win({ server }, bids, terms) {
  await server.call("/deposits/batch", { items: payments(bids) });
  let auction;
  // On a busy machine, a round this short can close before its bids.
  await until("the bids are in time", async () => {
    auction = await server.auction({ totalGifts: bids.length, name: NAME, roundDurationMs: 1000, ...terms });
    return (await server.call(`/auctions/${auction.id}/bids/batch`, { items: bids })).results[0].paddle;
  });
  await until("it is finished", async () => (await server.call(`/auctions/${auction.id}`)).status === "finished");
}

/** Waits for that message to the user, counted from 0. */
async function message({ telegram }, user, index = 0) {
  await until(`message ${index} to ${user.id}`, () => telegram.messagesTo(user).length > index);
  return telegram.messagesTo(user)[index];
}

test("a user is told that they are outbid, once, in their language and with a button into the auction", async (t) => {
  const [rig, user, rival] = [await start(t), newUser("ru"), newUser()];
  await rig.logIn(user);
  const auction = await rig.server.auction({ name: NAME });
  await bid(rig, auction, user, 100);
  await bid(rig, auction, rival, 200);
  const { text, reply_markup } = await message(rig, user);
  assert.equal(text, `Вашу ставку 100 ⭐ в аукционе «${NAME}» перебили. Для победы сейчас нужно 201 ⭐.`);
  assert.equal(reply_markup.inline_keyboard[0][0].web_app.url, `${PUBLIC_URL}?tgWebAppStartParam=${auction.id}`);

  await bid(rig, auction, user, 300);
  await message(rig, rival);
  await bid(rig, auction, rival, 400);
  // A notice for another auction comes, and overtakes the one that must wait.
  const other = await rig.server.auction({ name: "Fox", refundOutbid: true });
  await bid(rig, other, user, 5);
  await bid(rig, other, rival, 6);
  assert.match((await message(rig, user, 1)).text, /«Fox»/);
});

test("a notice that waited out retry_after says what is true then, or is not sent", async (t) => {
  const rig = await start(t);
  const [stale, late, rival] = [newUser(), newUser(), newUser()];
  const auction = await rig.server.auction({ totalGifts: 2 });
  const tries = [];
  let isThrottled = true;
  rig.telegram.wire.always("before", /sendMessage/, () => {
    tries.push(performance.now());
    if (isThrottled) return throttled(2);
  });
  await bid(rig, auction, stale, 10);
  await bid(rig, auction, late, 20);
  await rig.server.rivalBid(auction, "not-in-telegram", 30);
  await until("a notice is throttled", () => tries.length > 0);
  await bid(rig, auction, stale, 50);
  await bid(rig, auction, rival, 60);
  isThrottled = false;

  assert.match((await message(rig, late)).text, /Your bid of 20 ⭐.*takes 51 ⭐/);
  assert.equal(rig.telegram.messages.length, 1);
  assert(tries[1] - tries[0] >= 2000);
});

test("wins go before outbid notices, under 30 a second", async (t) => {
  const rig = await start(t);
  const [losers, winners] = [0, 1].map(() => Array.from({ length: 40 }, () => newUser()));
  // Events are held back, so that the bridge gets the outbids and then the wins together.
  const lift = rig.outcry.always("after", /events/, () => "cut");
  const bids = (users, amount) => users.map(({ id }) => ({ userId: id, amount }));
  const open = await rig.server.auction({ totalGifts: losers.length });
  await bidAll(rig, open, bids(losers, 10));
  await bidAll(rig, open, bids(winners, 20));
  await win(rig, bids(winners, 7));
  lift();

  await until("all are told", () => rig.telegram.messages.length === 80);
  const kinds = rig.telegram.messages.map(({ text }) => (text.startsWith("You have won") ? "won" : "outbid"));
  // The first second's messages are all wins; in the next, the last wins leave beside the first outbids.
  assert(kinds.indexOf("outbid") >= 28 && kinds.lastIndexOf("won") < 56, kinds.join());
});

test("a gift's recipient gets its note as text, and never the payer's name", async (t) => {
  const [rig, payer, friend] = [await start(t), newUser(), newUser()];
  const note = "🎁 <a href='x'>hi</a> https://elsewhere.example /start";
  await win(rig, [{ userId: payer.id, amount: 9, recipient: friend.id, note }], { allowRecipient: true });
  assert.equal((await message(rig, payer)).text, `You have won gift #1 in “${NAME}” for 9 ⭐.`);
  const { text, entities } = await message(rig, friend);
  assert.equal(text, `Someone has won gift #1 in “${NAME}” for you.\n\n${note}`);
  assert.deepEqual(entities, [{ type: "pre", offset: text.length - note.length, length: note.length }]);
});

test("after a 403 a user gets nothing, also after a restart, until they turn to the bot", async (t) => {
  const [rig, user, other] = [await start(t), newUser(), newUser()];
  const blocked = rig.telegram.wire.once("before", /sendMessage/, () => refusal(403, "Forbidden: bot was blocked"));
  rig.telegram.write(user, { text: "/terms" });
  await blocked;
  rig.telegram.write(other, { text: "/terms" });
  await message(rig, other);
  await rig.settled();
  await rig.restart();
  await win(rig, [
    { userId: user.id, amount: 9 },
    { userId: other.id, amount: 8 },
  ]);
  await until("the other user is told", () => rig.telegram.messagesTo(other).some(({ text }) => text.includes("won")));

  rig.telegram.write(user, { text: "/start" });
  assert.match((await message(rig, user)).text, /^Bid for/);
});

test("a win is told after a crash, and old wins are not told again when the state is lost", async (t) => {
  const [rig, user] = [await start(t), newUser("ru")];
  await rig.logIn(user);
  const killed = rig.telegram.wire.once("before", /sendMessage/, rig.kill);
  await win(rig, [{ userId: user.id, amount: 9 }]);
  await killed;
  await rig.restart();
  assert.match((await message(rig, user)).text, /Вы выиграли.* 9 ⭐/);

  await rig.restart({ loseState: true });
  await win(rig, [{ userId: user.id, amount: 4 }]);
  assert.match((await message(rig, user, 1)).text, /You have won.* 4 ⭐/);
});
