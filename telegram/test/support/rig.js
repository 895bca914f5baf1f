// The real bridge, between the stand-in for Telegram and a real Outcry.

import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before } from "node:test";

import { until } from "../../../web/test/support/browser.js";
import { run, serve } from "../../../web/test/support/server.js";
import { BOT_TOKEN, initData, Telegram } from "./telegram.js";
import { forwardTo, wire } from "./wire.js";

export { until };
export const PUBLIC_URL = "https://drops.example/shop/";
const RECONCILED = "compared Telegram's transactions with the ledger";
// The stand-in is on loopback, whatever proxy this machine has.
process.env.NO_PROXY = process.env.no_proxy = "127.0.0.1";

/** @typedef {import("./telegram.js").User} User */

/** Above 2^32, as real ids are. */
let nextUserId = 7_000_000_000;
/** @type {(language_code?: string) => User} */
export const newUser = (language_code = "en") => ({ id: nextUserId++, language_code });

/** One Outcry for the tests of a file. The function that it returns gives a test its own bridge and Telegram. */
export function shareOutcry() {
  let server;
  before(async () => (server = await serve("--shards", "2")));
  after(() => server?.stop());
  return (/** @type {import("node:test").TestContext} */ t, flags = {}) => Rig.start(t, server, flags);
}

export class Rig {
  /** The processes so far, of which the last is the present one. */
  #runs = [];

  /** After the test, it checks that the bridge kept Telegram's rules and its token. */
  static async start(/** @type {import("node:test").TestContext} */ t, server, flags = {}) {
    const rig = Object.assign(new Rig(), { server, flags, telegram: await Telegram.start() });
    rig.outcry = await wire(forwardTo(server.url));
    rig.directory = await mkdtemp(join(tmpdir(), "outcry-telegram-"));
    t.after(async () => {
      await rig.#runs.at(-1)?.stop();
      rig.telegram.wire.close();
      rig.outcry.close();
      await rm(rig.directory, { recursive: true, force: true });
      const log = rig.#runs.map((each) => each.log()).join("");
      if (!t.passed) t.diagnostic(log.split("\n").slice(-20).join("\n"));
      assert.deepEqual(rig.telegram.faults, []);
      assert(!log.includes(BOT_TOKEN.split(":")[1]), log);
    });
    await rig.restart();
    return rig;
  }

  /** Another bridge process, with these flags changed. @param {Record<string, string>} changes */
  spawn(changes = {}) {
    const flags = {
      "--bot-api-url": this.telegram.wire.url,
      "--bot-token": BOT_TOKEN,
      "--url": this.outcry.url,
      "--jwt-secret": this.server.secret,
      "--listen": "127.0.0.1:0",
      "--public-url": PUBLIC_URL.slice(0, -1),
      "--state-dir": this.directory,
    };
    return run("telegram", ...Object.entries({ ...flags, ...this.flags, ...changes }).flat());
  }

  /** `kill -9`. As a trap, it also cuts the request. @returns {Promise<"cut">} */
  kill = async () => {
    await this.#runs.at(-1)?.stop("SIGKILL");
    return "cut";
  };

  /** Resolves once the new process has compared the books. */
  async restart({ loseState = false } = {}) {
    await this.kill();
    if (loseState) await rm(this.directory, { recursive: true });
    this.#runs.push(this.spawn());
    this.url = await this.#runs.at(-1).nextLine();
    await this.logs(RECONCILED);
  }

  /** Waits for lines with this message from the present process. @param {string} message */
  async logs(message) {
    const lines = () => this.#runs.at(-1).log().split("\n").slice(0, -1);
    const found = () => lines().flatMap((line) => (JSON.parse(line).msg === message ? [JSON.parse(line)] : []));
    await until(`the bridge logs "${message}"`, () => found().length > 0);
    return found();
  }

  /** @type {(path: string, body?: unknown, token?: string) => Promise<{status: number, body: any}>} */
  async call(path, body, token) {
    const response = await fetch(`${this.url}/telegram/${path}`, {
      method: body === undefined ? "GET" : "POST",
      headers: token ? { authorization: `Bearer ${token}` } : {},
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
    return { status: response.status, body: await response.json() };
  }

  /** @type {(user: User, path: string, body?: unknown) => Promise<{status: number, body: any}>} */
  async callAs(user, path, body) {
    return this.call(path, body, await this.logIn(user));
  }

  /** @type {(user: User) => Promise<string>} */
  async logIn(user) {
    return (await this.call("session", { initData: initData(user) })).body.token;
  }

  /** @type {(user: User, amount: number) => Promise<string>} */
  async invoice(user, amount) {
    const { status, body } = await this.callAs(user, "invoices", { amount });
    assert.equal(status, 200, JSON.stringify(body));
    return body.url;
  }

  /** Pays, and waits until that is confirmed. */
  async topUp(/** @type {User} */ user, /** @type {number} */ amount) {
    const charge = await this.telegram.pay(user, await this.invoice(user, amount));
    await this.settled();
    return charge;
  }

  /** Gives the error's code, or "refunded". @param {import("./telegram.js").Charge} charge */
  async takeBack({ user, id }) {
    const { body } = await this.callAs(user, "refunds", { chargeId: id });
    return body.refunded ? "refunded" : body.code;
  }

  /** Waits until the bridge has confirmed every update. */
  settled() {
    return until("every update is confirmed", () => this.telegram.updates.length === 0);
  }

  /** @param {User} user */
  wallet(user) {
    return this.server.call(`/users/${user.id}/wallet`);
  }

  /** Each entry, as "DEPOSIT 500". @type {(user: User) => Promise<string[]>} */
  async ledger(user) {
    let page;
    const read = async () => (page = await this.server.call(`/users/${user.id}/ledger?limit=1000`));
    await until("history is complete", async () => (await read()).complete);
    return page.data.map(({ type, amount }) => `${type} ${amount}`);
  }

  /** Once all is settled, the ledger has these entries, and the wallet is worth the stars that the bot holds. */
  async assertBooks(/** @type {User} */ user, /** @type {string[]} */ entries) {
    await this.settled();
    assert.deepEqual(await this.ledger(user), entries);
    const { available, locked, spent, debt } = await this.wallet(user);
    assert.equal(available + locked + spent - debt, this.telegram.starsFrom(user));
  }
}
