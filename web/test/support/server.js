// Runs the real binary on loopback, and calls its API as an operator's backend would.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { createHmac, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const BINARY = process.env.OUTCRY_BIN ?? fileURLToPath(new URL("../../../target/debug/outcry", import.meta.url));
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("OUTCRY_")));

/** Starts `outcry`. `nextLine` gives what it prints, and fails with its log if it exits first. */
export function run(...args) {
  const child = spawn(BINARY, args, { env, stdio: ["ignore", "pipe", "pipe"] });
  const closed = once(child, "close");
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  return {
    log: () => log,
    async nextLine() {
      const { value, done } = await lines.next();
      if (done) await closed;
      assert(!done, `outcry exited: ${log}`);
      return value;
    },
    async stop(signal = "SIGTERM") {
      child.kill(signal);
      await closed;
    },
  };
}

/** `outcry serve` on a store of its own. */
export async function serve(...flags) {
  const directory = await mkdtemp(join(tmpdir(), "outcry-page-"));
  const start = (address) => run("serve", "--listen", address, "--data-dir", directory, ...flags);
  let running = start("127.0.0.1:0");
  const url = await running.nextLine();
  const secret = (await readFile(join(directory, "jwt-secret"), "utf8")).trim();

  return {
    ...(await backend(url, secret)),
    kill: () => running.stop("SIGKILL"),
    async restart() {
      running = start(new URL(url).host);
      await running.nextLine();
    },
    async stop() {
      await running.stop();
      await rm(directory, { recursive: true });
    },
  };
}

/** What an operator's backend does with a server. */
export async function backend(url, secret) {
  async function sign(claims) {
    const parts = [{ alg: "HS256" }, { exp: Date.now() / 1000 + 3600, ...claims }];
    const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
    return `${signed}.${createHmac("sha256", secret).update(signed).digest("base64url")}`;
  }
  async function token(user, ...flags) {
    const args = ["token", "--sub", user, ...flags];
    return (await promisify(execFile)(BINARY, args, { env: { ...env, OUTCRY_JWT_SECRET: secret } })).stdout.trim();
  }
  const adminToken = await token("operator", "--role", "admin");

  async function call(path, body, method = body ? "POST" : "GET") {
    const response = await fetch(url + path, {
      method,
      headers: { authorization: `Bearer ${adminToken}`, "content-type": "application/json", connection: "close" },
      body: JSON.stringify(body),
    });
    const answer = await response.json();
    assert(response.ok, JSON.stringify(answer));
    return answer;
  }
  const deposit = (user, amount) =>
    call(`/users/${encodeURIComponent(user)}/deposits`, { amount, requestId: randomUUID() });

  return {
    url,
    secret,
    token,
    adminToken,
    /** A token with claims that `outcry token` does not make. */
    sign,
    call,
    deposit,
    /** By default one gift, in one round that outlasts any test. */
    auction: (terms) => call("/auctions", { totalGifts: 1, totalRounds: 1, roundDurationMs: 600_000, ...terms }),
    /** The same with a first round that is paused just before its end, once `bids` are in, until `resume`. */
    async closingAuction(terms, bids) {
      const rounds = [{ durationMs: 3000, gifts: 1 }, ...(terms.rounds ?? [])];
      const path = `/auctions/${(await call("/auctions", { outageGraceMs: 0, ...terms, rounds })).id}`;
      await call(`${path}/bids/batch`, { items: Object.entries(bids).map(([userId, amount]) => ({ userId, amount })) });
      return { ...(await call(`${path}/pause`, {})), resume: () => call(`${path}/resume`, {}) };
    },
    /** Funds a rival and bids for them. */
    async rivalBid(auction, userId, amount) {
      await deposit(userId, amount);
      return call(`/auctions/${auction.id}/bids`, { userId, amount });
    },
    /** The link that signs a funded bidder in, at an auction. */
    async invite(user, funds, auction) {
      await deposit(user, funds);
      return `${url}/#token=${await token(user)}${auction ? `&auction=${auction.id}` : ""}`;
    },
  };
}
