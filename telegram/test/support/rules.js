// What the Bot API asks of the requests that the bridge makes. A parameter that is not named here is refused.

import assert from "node:assert/strict";

/** @typedef {(value: any, name: string) => void} Rule Throws if the value breaks it. */

/** @type {(holds: (value: any) => boolean, what: string) => Rule} */
const rule = (holds, what) => (value, name) =>
  assert(holds(value), `${name} must be ${what}: ${JSON.stringify(value)}`);
/** @type {(inner: Rule) => Rule} */
const optional = (inner) => (value, name) => value === undefined || inner(value, name);
/** @type {(...values: unknown[]) => Rule} */
const oneOf = (...values) => rule((value) => values.includes(value), values.join(" or "));
/** @type {(pattern: RegExp) => Rule} */
const matching = (pattern) => rule((value) => typeof value === "string" && pattern.test(value), `like ${pattern}`);
/** @type {(least: number, most: number) => Rule} */
const text = (least, most) => matching(new RegExp(`^.{${least},${most}}$`, "su"));
/** @type {(least: number, most?: number) => Rule} */
const whole = (least, most = 2 ** 52) =>
  rule((value) => Number.isInteger(value) && value >= least && value <= most, `from ${least} to ${most}`);

/** @type {(item: Rule, least: number, most: number) => Rule} */
const list = (item, least, most) => (value, name) => {
  assert(Array.isArray(value) && value.length >= least && value.length <= most, `${name} needs ${least} to ${most}`);
  value.forEach((each, index) => item(each, `${name}[${index}]`));
};

/** @type {(fields: Record<string, Rule>, together?: (value: any) => void) => Rule} */
const object = (fields, together) => (value, name) => {
  assert(value?.constructor === Object, `${name} must be an object`);
  for (const field of Object.keys(value)) assert(field in fields, `${name}.${field} is unknown`);
  for (const [field, check] of Object.entries(fields)) check(value[field], `${name}.${field}`);
  together?.(value);
};

const flag = oneOf(true, false);
const webApp = object({ url: matching(/^https:\/\/\S+$/) });
const button = object({ text: text(1, 64), web_app: webApp });
const command = object({ command: matching(/^[a-z0-9_]{1,32}$/), description: text(1, 256) });

/** @type {Record<string, Rule>} */
export const RULES = {
  getMe: object({}),
  // Dropping the updates is allowed, but would lose payments.
  deleteWebhook: object({ drop_pending_updates: optional(oneOf(false)) }),
  setMyCommands: object({ commands: list(command, 1, 100), language_code: optional(matching(/^[a-z]{2}$/)) }),
  setChatMenuButton: object({ menu_button: object({ type: oneOf("web_app"), text: text(1, 64), web_app: webApp }) }),
  getUpdates: object({
    offset: optional(whole(0)),
    limit: optional(whole(1, 100)),
    timeout: whole(1),
    allowed_updates: list(oneOf("message", "pre_checkout_query"), 2, 2),
  }),
  sendMessage: object(
    {
      chat_id: whole(1),
      text: text(1, 4096),
      entities: optional(list(object({ type: oneOf("pre"), offset: whole(0), length: whole(1) }), 1, 100)),
      link_preview_options: optional(object({ is_disabled: flag })),
      reply_markup: optional(object({ inline_keyboard: list(list(button, 1, 8), 1, 100) })),
    },
    ({ text, entities = [] }) => entities.forEach(({ offset, length }) => assert(offset + length <= text.length)),
  ),
  createInvoiceLink: object({
    title: text(1, 32),
    description: text(1, 255),
    payload: rule((value) => value?.length > 0 && Buffer.byteLength(value) <= 128, "1 to 128 bytes"),
    provider_token: optional(oneOf("")),
    currency: oneOf("XTR"),
    prices: list(object({ label: text(1, 255), amount: whole(1) }), 1, 1),
  }),
  answerPreCheckoutQuery: object(
    { pre_checkout_query_id: text(1, 255), ok: flag, error_message: optional(text(1, 255)) },
    ({ ok, error_message }) => assert(ok || error_message, "a refusal needs an error_message"),
  ),
  refundStarPayment: object({ user_id: whole(1), telegram_payment_charge_id: text(1, 255) }),
  getStarTransactions: object({ offset: optional(whole(0)), limit: optional(whole(1, 100)) }),
};
