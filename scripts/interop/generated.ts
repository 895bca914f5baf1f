// Calls the API through the client that OpenAPI Generator builds. `run` builds it, and gives the URL and token.

import assert from "node:assert/strict";
import { env, stdout } from "node:process";
import { Configuration, DefaultApi, ResponseError } from "./client/index.js";

const LARGEST = Number.MAX_SAFE_INTEGER;
const api = new DefaultApi(new Configuration({ basePath: env.URL, accessToken: env.ADMIN }));

const auction = await api.createAuction({ newAuction: { totalRounds: 2, giftsPerRound: 3, roundDurationMs: 600_000 } });
const { id: auctionId, collectionId } = auction;
assert.deepEqual([auction.totalGifts, auction.status], [6, "active"]);
const listed = await api.listAuctions({ status: "active", collectionId });
assert.deepEqual([listed.data.map(({ id }) => id), listed.nextCursor], [[auctionId], null]);

const paid = await api.deposit({ userId: "ts rich", newPayment: { amount: LARGEST }, idempotencyKey: "funds" });
assert.deepEqual([paid.available, paid.duplicate], [LARGEST, false]);
await api.depositByQuery({ userId: ".", newPayment: { amount: 9, requestId: "a" } });
assert.equal((await api.getWalletByQuery({ userId: "." })).available, 9);

const items = [{ userId: "ts rich", amount: LARGEST }, { userId: ".", amount: 10 }];
const [accepted, failed] = (await api.placeBids({ auctionId, batchNewBid: { items } })).results;
assert.ok("paddle" in accepted && "error" in failed);
assert.deepEqual([accepted.amount, failed.error.code], [LARGEST, "insufficient_balance"]);
await assert.rejects(api.placeBid({ auctionId, newBid: items[1] }), ResponseError);
assert.equal((await api.getDashboard({ auctionId, userId: "ts rich" })).myBid?.rank, 1);
assert.notEqual((await api.cancelAuction({ auctionId })).status, "active");
stdout.write("openapi-generator: ran an auction\n");
