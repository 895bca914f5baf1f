// The page against a cluster that loses a node.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";

import { bid, hasBalance, launch, NETWORK_NOISE, newTab, notices, sees, until } from "./support/browser.js";
import { backend, run } from "./support/server.js";

const { OUTCRY_REDIS, OUTCRY_SCYLLA } = process.env;
const skip = !(OUTCRY_REDIS && OUTCRY_SCYLLA) && "it needs the servers of scripts/services";

test("a bid placed during a failover counts once, and the page goes on", { skip }, async (t) => {
  const secret = randomUUID();
  const keyspace = `page_${secret.slice(0, 8)}`;
  const cluster = ["--redis", OUTCRY_REDIS, "--keyspace", keyspace, "--cluster-secret", secret];
  const store = ["--scylla", OUTCRY_SCYLLA, "--replication-factor", "1", "--shards", "1"];
  const processes = [];
  const start = async (...args) => {
    const started = run(...args, ...cluster);
    processes.push(started);
    return { ...started, address: await started.nextLine() };
  };
  const startNode = () => start("node", "--link-listen", "127.0.0.1:0", ...store);
  const browser = await launch();
  const page = await newTab(t, browser, { expected: NETWORK_NOISE });
  t.after(() => Promise.all([browser.close(), ...processes.map((it) => it.stop("SIGKILL"))]));

  const nodes = [await startNode(), await startNode()];
  const { address } = await start("router", "--listen", "127.0.0.1:0", "--jwt-secret", secret);
  await until("the cluster is ready", async () => (await fetch(`${address}/readyz`)).ok);
  const server = await backend(address, secret);
  const auction = await server.auction({ outageGraceMs: 900_000 });
  await page.goto(await server.invite("survivor", 1000, auction));
  await bid(page, "100");
  await sees(page, "You are winning");

  // There is one shard, so its owner's death stops both the wallet and the auction.
  const serves = (node) => node.log().lastIndexOf("serving the shard") > node.log().lastIndexOf("left the shard");
  const [owner, standby] = nodes.toSorted((one, other) => serves(other) - serves(one));
  assert.deepEqual([serves(owner), serves(standby)], [true, false]);
  await owner.stop("SIGKILL");
  await bid(page, "250");
  await Promise.all([sees(page, "Your bid of 250 is in."), hasBalance(page, "750")]);
  assert(serves(standby));
  await server.rivalBid(auction, "afterwards", 300);
  await sees(notices(page), "You were outbid");
  assert.equal((await server.call(`/auctions/${auction.id}`)).acceptedBids, 3);
});
