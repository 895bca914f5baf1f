// A stand-in for Telegram: a Bot API server that keeps books of stars, and the users who pay them.

import assert from "node:assert/strict";
import { createHmac, randomBytes } from "node:crypto";
import { EventEmitter, once } from "node:events";

import { RULES } from "./rules.js";
import { wire } from "./wire.js";

export const BOT_TOKEN = "4242:stand-in_token-that-must-stay-secret";
export const LARGEST_INVOICE = 100_000;
const CHECKOUT_LIMIT_MS = 10_000;
const MESSAGES_PER_SECOND = 30;

/** @typedef {{id: number, language_code?: string}} User */
/** @typedef {{id: string, user: User, amount: number, payload: string, isRefunded?: boolean}} Charge */

/** @type {(status: number, description: string, parameters?: object) => import("./wire.js").Answer} */
export const refusal = (status, description, parameters) => ({
  status,
  body: { ok: false, error_code: status, description, parameters },
});
/** @param {number} seconds */
export const throttled = (seconds) => refusal(429, "Too Many Requests", { retry_after: seconds });

const seconds = () => Math.floor(Date.now() / 1000);
/** @param {User} user */
const described = (user) => ({ is_bot: false, first_name: "Zoë & Co/+", ...user });
/** @param {unknown} result */
const done = (result) => ({ status: 200, body: { ok: true, result } });

/** The `initData` with which Telegram launches the page. @type {(user: User, fields?: object, token?: string) => string} */
export function initData(user, fields = {}, token = BOT_TOKEN) {
  // Telegram escapes slashes, which no JSON library would do again.
  const json = JSON.stringify(described(user)).replaceAll("/", "\\/");
  const data = new URLSearchParams({ user: json, signature: "c2lnbmVk", auth_date: seconds(), ...fields });
  const lines = [...data].map(([name, value]) => `${name}=${value}`).sort();
  const key = createHmac("sha256", "WebAppData").update(token).digest();
  data.append("hash", createHmac("sha256", key).update(lines.join("\n")).digest("hex"));
  return data.toString();
}

export class Telegram {
  /** Each way in which the bridge has broken the rules. @type {string[]} */
  faults = [];
  /** The messages that users got, each with its `time`. @type {any[]} */
  messages = [];
  /** The latest parameters of each method. @type {Record<string, any>} */
  latest = {};
  /** Those not yet confirmed. @type {any[]} */
  updates = [];
  /** @type {any[]} */
  transactions = [];
  /** @type {Map<string, Charge>} */
  charges = new Map();
  /** By link. @type {Map<string, {payload: string, amount: number}>} */
  invoices = new Map();
  /** How many times each payment and refund is told. At 0 it is only in the books, as after a day. */
  copies = 1;
  nextUpdateId = 700_000;
  #events = new EventEmitter().setMaxListeners(0);
  /** The checkouts that wait for their answer. @type {Set<string>} */
  #checkouts = new Set();

  static async start() {
    const telegram = new Telegram();
    telegram.wire = await wire((request) => telegram.#serve(request));
    return telegram;
  }

  /** A user writes to the bot, or Telegram does in their name. @type {(user: User, content: object) => void} */
  write(user, content) {
    const chat = { id: user.id, type: "private" };
    this.push({ message: { message_id: this.nextUpdateId, date: seconds(), chat, from: described(user), ...content } });
  }

  /** @param {object} content */
  push(content) {
    this.updates.push({ update_id: this.nextUpdateId++, ...content });
    this.#events.emit("update");
  }

  /** A user taps Pay. Gives the bot's answer, or `undefined` if it was late. */
  async checkout(/** @type {User} */ user, /** @type {string} */ link, changes = {}) {
    const { payload, amount } = this.invoices.get(link);
    const id = randomBytes(8).toString("hex");
    const query = { id, from: described(user), currency: "XTR", total_amount: amount, invoice_payload: payload };
    this.#checkouts.add(id);
    this.push({ pre_checkout_query: { ...query, ...changes } });
    const [answer] = await once(this.#events, id, { signal: AbortSignal.timeout(CHECKOUT_LIMIT_MS) }).catch(() => []);
    this.#checkouts.delete(id);
    return answer;
  }

  /** Takes a user's stars, as after a checkout. @type {(user: User, link: string, source?: object) => Charge} */
  charge(user, link, source = {}) {
    const charge = { id: `stx${randomBytes(100).toString("base64url")}`, user, ...this.invoices.get(link) };
    this.charges.set(charge.id, charge);
    const amount = charge.amount - (source.affiliate?.amount ?? 0);
    this.#book(charge, { amount, source: { ...this.#partner(charge), ...source } }, "successful_payment");
    return charge;
  }

  /** @type {(user: User, link: string) => Promise<Charge>} */
  async pay(user, link) {
    assert.equal((await this.checkout(user, link))?.ok, true);
    return this.charge(user, link);
  }

  /** Returns the stars, as the bot or Telegram's support may. @param {Charge} charge */
  refund(charge) {
    charge.isRefunded = true;
    this.#book(charge, { amount: charge.amount, receiver: this.#partner(charge) }, "refunded_payment");
  }

  /** The stars that the bot holds of this user's. @param {User} user */
  starsFrom(user) {
    const kept = [...this.charges.values()].filter((charge) => charge.user.id === user.id && !charge.isRefunded);
    return kept.reduce((sum, charge) => sum + charge.amount, 0);
  }

  /** @param {User} user */
  messagesTo(user) {
    return this.messages.filter((message) => message.chat_id === user.id);
  }

  /** @param {Charge} charge */
  #partner({ user, payload }) {
    return { type: "user", transaction_type: "invoice_payment", user: described(user), invoice_payload: payload };
  }

  /** @type {(charge: Charge, transaction: object, kind: string) => void} */
  #book({ id, user, amount, payload }, transaction, kind) {
    this.transactions.push({ id, date: seconds(), ...transaction });
    const ids = { telegram_payment_charge_id: id, provider_payment_charge_id: "" };
    const payment = { currency: "XTR", total_amount: amount, invoice_payload: payload, ...ids };
    for (let copy = 0; copy < this.copies; copy++) this.write(user, { [kind]: payment });
  }

  /** @param {import("./wire.js").Request} request */
  async #serve({ url, headers, body, gone }) {
    const [, token, method] = url.match(/^\/bot([^/]*)\/(\w+)$/) ?? [];
    if (token !== BOT_TOKEN) return refusal(401, "Unauthorized");
    try {
      assert(method in RULES, `${method} is unknown`);
      assert.equal(headers["content-type"], "application/json");
      this.latest[method] = JSON.parse(body || "{}");
      RULES[method](this.latest[method], method);
      return (await this.#methods[method]?.(this.latest[method], gone)) ?? done(true);
    } catch (error) {
      this.faults.push(error.message);
      return refusal(400, `Bad Request: ${error.message}`);
    }
  }

  /** @type {Record<string, (parameters: any, gone: AbortSignal) => any>} */
  #methods = {
    getMe: () => done({ id: 4242, is_bot: true, first_name: "Drops", username: "drops_bot" }),

    getUpdates: async ({ offset = 0, limit = 100, timeout }, gone) => {
      if (!this.latest.deleteWebhook) return refusal(409, "Conflict: a webhook is active");
      const confirm = () => (this.updates = this.updates.filter((update) => update.update_id >= offset));
      const signal = AbortSignal.any([gone, AbortSignal.timeout(timeout * 1000), this.#pollsEnd.signal]);
      if (confirm().length === 0) await once(this.#events, "update", { signal }).catch(() => {});
      return done(confirm().slice(0, limit));
    },

    sendMessage: (message) => {
      const time = performance.now();
      this.messages.push({ ...message, time });
      const recent = this.messages.filter((other) => other.time > time - 1000);
      assert(recent.length < MESSAGES_PER_SECOND, "too many messages in a second");
      return done({
        message_id: this.messages.length,
        date: seconds(),
        chat: { id: message.chat_id, type: "private" },
      });
    },

    createInvoiceLink: ({ payload, prices: [{ amount }] }) => {
      if (amount > LARGEST_INVOICE) return refusal(400, "Bad Request: CURRENCY_TOTAL_AMOUNT_INVALID");
      const link = `https://t.me/$${randomBytes(18).toString("base64url")}`;
      this.invoices.set(link, { payload, amount });
      return done(link);
    },

    answerPreCheckoutQuery: (answer) => {
      if (!this.#checkouts.delete(answer.pre_checkout_query_id)) return refusal(400, "Bad Request: query is too old");
      this.#events.emit(answer.pre_checkout_query_id, answer);
    },

    refundStarPayment: ({ user_id, telegram_payment_charge_id }) => {
      const charge = this.charges.get(telegram_payment_charge_id);
      assert.equal(charge?.user.id, user_id, "CHARGE_NOT_FOUND");
      if (charge.isRefunded) return refusal(400, "Bad Request: CHARGE_ALREADY_REFUNDED");
      this.refund(charge);
    },

    getStarTransactions: ({ offset = 0, limit = 100 }) =>
      done({ transactions: this.transactions.slice(offset, offset + limit) }),
  };

  #pollsEnd = new AbortController();

  /** Ends the open poll as if its time were up. */
  endPolls() {
    this.#pollsEnd.abort();
    this.#pollsEnd = new AbortController();
  }
}
