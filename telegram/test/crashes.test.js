// Kills the bridge on either side of each step of a payment and a refund, and takes its state directory away.

import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { newUser, shareOutcry } from "./support/rig.js";
import { refusal } from "./support/telegram.js";

const start = shareOutcry();
const RICHES = Number.MAX_SAFE_INTEGER - 10;
const [PAID, TAKEN_BACK] = [["DEPOSIT 500"], ["DEPOSIT 500", "WITHDRAWAL 500"]];

/**
 * Each story prepares, and returns what sets it off. A step is a request to one of the bridge's peers, and the ledger
 * with which the story ends if the bridge dies before that request, and after it. No user asks for anything twice.
 */
const STORIES = {
  "a payment": {
    async prepare(rig, user) {
      const link = await rig.invoice(user, 500);
      return async () => (await rig.telegram.checkout(user, link))?.ok && rig.telegram.charge(user, link);
    },
    steps: [
      ["outcry", "wallet", PAID, PAID],
      ["telegram", "answerPreCheckoutQuery", PAID, PAID],
      ["outcry", "deposits", PAID, PAID],
    ],
  },
  "a payment's update": {
    async prepare(rig, user) {
      const link = await rig.invoice(user, 500);
      return () => rig.telegram.charge(user, link);
    },
    // The poll is open already: so this is after it has been answered, and before the next one confirms it.
    steps: [["telegram", "getUpdates", PAID, PAID]],
  },
  "a refund": {
    async prepare(rig, user) {
      const charge = await rig.topUp(user, 500);
      return () => rig.takeBack(charge).catch(() => {});
    },
    steps: [
      ["outcry", "withdrawals", PAID, TAKEN_BACK],
      ["telegram", "refundStarPayment", TAKEN_BACK, TAKEN_BACK],
    ],
  },
  "a refund that Telegram refuses": {
    async prepare(rig, user) {
      const charge = await rig.topUp(user, 500);
      rig.telegram.wire.always("before", /refundStarPayment/, () => refusal(400, "Bad Request: REFUND_FAILED"));
      return () => rig.takeBack(charge).catch(() => {});
    },
    steps: [["outcry", "deposits", [...TAKEN_BACK, ...PAID], [...TAKEN_BACK, ...PAID]]],
  },
  "a chargeback": {
    async prepare(rig, user) {
      const charge = await rig.topUp(user, 500);
      return () => rig.telegram.refund(charge);
    },
    steps: [["outcry", "chargebacks", [...PAID, "CHARGEBACK 500"], [...PAID, "CHARGEBACK 500"]]],
  },
};

/** @type {(rig: any, peer: string, moment: string, path: string, setOff: () => unknown) => Promise<void>} */
async function crash(rig, peer, moment, path, setOff) {
  const killed = (peer === "outcry" ? rig.outcry : rig.telegram.wire).once(moment, new RegExp(path), rig.kill);
  const story = setOff();
  await killed;
  await rig.restart({ loseState: true });
  await story;
}

// Much of a test is waiting for history, which they can do together.
describe("each star is accounted for once", { concurrency: 3 }, () => {
  for (const [story, { prepare, steps }] of Object.entries(STORIES)) {
    for (const [peer, path, before, after] of steps) {
      for (const [moment, ledger] of Object.entries({ before, after })) {
        test(`${story}, killed ${moment} ${path}`, async (t) => {
          const [rig, user] = [await start(t), newUser()];
          await crash(rig, peer, moment, path, await prepare(rig, user));
          // A checkout that the new process is too late for takes no stars.
          await rig.assertBooks(user, rig.telegram.charges.size ? ledger : []);
        });
      }
    }
  }

  for (const moment of ["before", "after"]) {
    test(`a payment that Outcry refuses, killed ${moment} refundStarPayment`, async (t) => {
      const [rig, user] = [await start(t), newUser()];
      await rig.server.deposit(String(user.id), RICHES);
      const link = await rig.invoice(user, 500);
      await crash(rig, "telegram", moment, "refundStarPayment", () => rig.telegram.charge(user, link));
      await rig.settled();
      assert.deepEqual([rig.telegram.starsFrom(user), await rig.ledger(user)], [0, [`DEPOSIT ${RICHES}`]]);
    });
  }
});
