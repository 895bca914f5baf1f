// Plays an auction of two rounds through Node's `ws`. `run` gives it the URL and the tokens.
/* global fetch */
import assert from "node:assert/strict";
import { on, once } from "node:events";
import { env, stdout } from "node:process";
import { setTimeout } from "node:timers";
import WebSocket from "ws";
import { assertDescribed } from "./asyncapi.js";

const ROUND_MS = 5000;
const PATIENCE_MS = 90_000;

async function post(path, body) {
  const headers = { authorization: `Bearer ${env.ADMIN}` };
  const response = await fetch(env.URL + path, { method: "POST", headers, body: JSON.stringify(body) });
  assert.ok(response.ok, `${path}: ${response.status}`);
  return response.json();
}

async function connect(token) {
  const socket = new WebSocket(`${env.URL.replace("http", "ws")}/ws/auction?token=${token}`);
  const messages = on(socket, "message");
  const unclaimed = [];
  await once(socket, "open");
  return {
    socket,
    send(type, data) {
      assertDescribed("receive", { type, data });
      socket.send(JSON.stringify({ type, data }));
    },
    /** The first unclaimed event of this type whose data has these fields. */
    async expect(type, fields = {}) {
      const fits = (event) => event.type === type && Object.keys(fields).every((key) => event.data[key] === fields[key]);
      while (!unclaimed.some(fits)) {
        const [text, isBinary] = (await messages.next()).value;
        assert.equal(isBinary, false);
        unclaimed.push(JSON.parse(text));
        assertDescribed("send", unclaimed.at(-1));
      }
      return unclaimed.splice(unclaimed.findIndex(fits), 1)[0].data;
    },
  };
}

setTimeout(() => assert.fail("the auction did not go as expected"), PATIENCE_MS).unref();
assert.equal((await once((await connect("nonsense")).socket, "close"))[0], 1008);

const [alice, bob] = [await connect(env.ALICE), await connect(env.BOB)];
for (const user of ["node-alice", "node-bob"]) {
  await post(`/users/${user}/deposits`, { amount: 1000, requestId: "funds" });
}
const rounds = [ROUND_MS, 1000].map((durationMs) => ({ durationMs, gifts: 1 }));
const { id: auctionId } = await post("/auctions", { name: "Node 🎁", rounds });
for (const bidder of [alice, bob]) {
  bidder.send("subscribe", { auctionId });
  assert.equal((await bidder.expect("auction_update")).auction.name, "Node 🎁");
}

bob.send("subscribe", { auctionId: "*" });
await bob.expect("auctions_list_update");
bob.send("unsubscribe", { auctionId: "*" });

alice.send("bid", { auctionId, amount: 300 });
await alice.expect("bid_accepted", { paddle: 1 });
bob.send("bid", { auctionId, amount: 1001, requestId: "dear" });
await bob.expect("error", { code: "insufficient_balance", requestId: "dear" });
bob.send("bid", { auctionId, amount: 500 });
await alice.expect("position_update", { rank: 2, winning: false });

// A raise in two fragments, with a ping between them.
const raise = JSON.stringify({ type: "bid", data: { auctionId, amount: 600 } });
alice.socket.send(raise.slice(0, 9), { fin: false });
alice.socket.ping("still there?");
assert.equal(String((await once(alice.socket, "pong"))[0]), "still there?");
alice.socket.send(raise.slice(9));
await bob.expect("bid_update", { priceToWin: 601 });

for (const [bidder, paddle, amount] of [[alice, 1, 600], [bob, 2, 500]]) {
  const { winners } = await bidder.expect("round_settled", { roundNumber: paddle });
  assert.deepEqual(winners, [{ paddle, amount, serial: paddle }]);
  await bidder.expect("position_update", { status: "won", serial: paddle });
  await bidder.expect("wallet_update", { available: 1000 - amount, locked: 0, spent: amount });
  await bidder.expect("auction_finished", { status: "finished" });
  bidder.socket.close(1000);
  assert.equal((await once(bidder.socket, "close"))[0], 1000);
}
stdout.write("ws: played an auction\n");
