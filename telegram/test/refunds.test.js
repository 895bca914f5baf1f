// Taking back a top-up, and chargebacks: a charge is debited at most once.

import assert from "node:assert/strict";
import { test } from "node:test";

import { newUser, shareOutcry, until } from "./support/rig.js";
import { refusal, throttled } from "./support/telegram.js";

const start = shareOutcry();

/** Locks money in a bid, and returns the function that frees it. */
async function lock({ server }, user, amount) {
  const { id } = await server.auction();
  await server.call(`/auctions/${id}/bids`, { userId: user.id, amount });
  return async () => {
    await server.call(`/auctions/${id}/bids/${user.id}/void`, {});
    await until("the bid is refunded", async () => (await server.call(`/users/${user.id}/wallet`)).locked === 0);
  };
}

test("a user takes back their own top-up, whole and once, while their balance covers it", async (t) => {
  const [rig, user] = [await start(t), newUser()];
  const [first, second] = [await rig.topUp(user, 500), await rig.topUp(user, 70)];
  const listed = async () => (await rig.callAs(user, "top-ups")).body.data.map(({ chargeId }) => chargeId);
  assert.deepEqual(await listed(), [second.id, first.id]);
  assert.equal(await rig.takeBack({ ...first, user: newUser() }), "not_found");

  const free = await lock(rig, user, 71);
  assert.equal(await rig.takeBack(first), "insufficient_balance");
  await free();
  await rig.server.call(`/users/${user.id}/freeze`, {});
  assert.equal(await rig.takeBack(first), "account_frozen");
  await rig.server.call(`/users/${user.id}/unfreeze`, {});

  assert((await Promise.all([first, first, first].map((charge) => rig.takeBack(charge)))).includes("refunded"));
  assert.equal(await rig.takeBack(first), "refunded");
  await rig.assertBooks(user, ["DEPOSIT 500", "DEPOSIT 70", "LOCK 71", "REFUND 71", "WITHDRAWAL 500"]);

  await rig.server.call(`/users/${user.id}/deposits`, { amount: 5, requestId: "by-card" });
  assert.equal(await rig.takeBack({ user, id: "by-card" }), "not_found");
  assert.deepEqual(await listed(), [second.id]);
});

test("a refund is repeated until Telegram answers, and undone only if Telegram refuses it", async (t) => {
  const [rig, user] = [await start(t), newUser()];
  const { wire } = rig.telegram;
  const charge = await rig.topUp(user, 500);
  wire.once("before", /refundStarPayment/, () => refusal(400, "Bad Request: REFUND_FAILED"));
  assert.equal(await rig.takeBack(charge), "refund_refused");
  await rig.assertBooks(user, ["DEPOSIT 500", "WITHDRAWAL 500", "DEPOSIT 500"]);

  // The first try is made, but its answer is lost. None of the next three says that it was not.
  const answers = [refusal(500, "Internal Server Error"), refusal(401, "Unauthorized"), throttled(1)];
  wire.once("after", /refundStarPayment/, () => {
    wire.always("before", /refundStarPayment/, () => answers.shift());
    return "cut";
  });
  assert.equal(await rig.takeBack(charge), "refunded");
  await rig.assertBooks(user, ["DEPOSIT 500", "WITHDRAWAL 500", "DEPOSIT 500", "WITHDRAWAL 500"]);
});

for (const [ending, entry] of [
  ["a later try", "WITHDRAWAL 500"],
  ["a chargeback", "CHARGEBACK 500"],
]) {
  test(`a withdrawal that lost a race with a bid does not stand in the way of ${ending}`, async (t) => {
    const [rig, user] = [await start(t), newUser()];
    const charge = await rig.topUp(user, 500);
    let free;
    rig.outcry.once("before", /withdrawals/, async () => void (free = await lock(rig, user, 100)));
    assert.equal(await rig.takeBack(charge), "insufficient_balance");
    await free();
    if (ending === "a chargeback") rig.telegram.refund(charge);
    await rig.settled();
    assert.equal(await rig.takeBack(charge), "refunded");
    await rig.assertBooks(user, ["DEPOSIT 500", "LOCK 100", "REFUND 100", entry]);
  });
}

test("a withdrawal that lost a race with a freeze does not stand in the way of a later try", async (t) => {
  const [rig, user] = [await start(t), newUser()];
  const charge = await rig.topUp(user, 500);
  rig.outcry.once("before", /withdrawals/, async () => void (await rig.server.call(`/users/${user.id}/freeze`, {})));
  assert.equal(await rig.takeBack(charge), "account_frozen");
  await rig.server.call(`/users/${user.id}/unfreeze`, {});
  assert.equal(await rig.takeBack(charge), "refunded");
  await rig.assertBooks(user, ["DEPOSIT 500", "WITHDRAWAL 500"]);
});

test("of a withdrawal and a chargeback that cross, only the first debits", async (t) => {
  const [rig, user] = [await start(t), newUser()];
  const [first, second] = [await rig.topUp(user, 5), await rig.topUp(user, 7), await rig.topUp(user, 100)];
  rig.outcry.once("before", /withdrawals/, async () => {
    rig.telegram.refund(first);
    await rig.settled();
  });
  assert.equal(await rig.takeBack(first), "refunded");

  const crossed = rig.outcry.once("before", /chargebacks/, async () => void (await rig.takeBack(second)));
  rig.telegram.refund(second);
  await crossed;
  await rig.assertBooks(user, ["DEPOSIT 5", "DEPOSIT 7", "DEPOSIT 100", "CHARGEBACK 5", "WITHDRAWAL 7"]);
});

test("a chargeback on a spent wallet leaves no entry, and still is the charge's one debit", async (t) => {
  const [rig, user] = [await start(t), newUser()];
  const charge = await rig.topUp(user, 500);
  await rig.server.call(`/users/${user.id}/withdrawals`, { amount: 500, requestId: "elsewhere" });
  rig.telegram.refund(charge);
  await rig.settled();
  await rig.restart({ loseState: true });
  const { debt, frozen } = await rig.wallet(user);
  assert.deepEqual({ debt, frozen }, { debt: 500, frozen: true });

  await rig.server.deposit(String(user.id), 1200);
  await rig.server.call(`/users/${user.id}/unfreeze`, {});
  assert.equal(await rig.takeBack(charge), "refunded");
  assert.equal((await rig.wallet(user)).available, 700);
});
