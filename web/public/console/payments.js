// What an operator can do to a wallet: pay in and out, charge back, and freeze.

import { userPath } from "../data/http.js";
import { openRequests, post, repeat } from "../data/requests.js";
import { button, fill, h } from "../lib/dom.js";
import { parseWhole } from "../lib/parse.js";
import { t } from "../lib/text.js";
import { ask } from "../parts/dialog.js";
import { checkbox, field } from "../parts/field.js";
import { form } from "../parts/form.js";
import { card } from "../parts/states.js";
import { control, reasonField } from "./controls.js";

/** @typedef {(amount: number, userId: string) => string} Wording */

/**
 * Each kind of payment, by the last part of its path. One with a `warning` is asked about first.
 * @type {Record<string, {name: string, ask: Wording, done: Wording, repeated: Wording, warning?: string}>}
 */
const PAYMENTS = {
  deposits: {
    name: t`Credit`,
    ask: (amount, userId) => t`Credit ${amount} to ${userId}?`,
    done: (amount, userId) => t`Credited ${amount} to ${userId}.`,
    repeated: (amount, userId) => t`Already credited: ${userId} got this ${amount} once, and nothing more now.`,
  },
  withdrawals: {
    name: t`Withdraw`,
    ask: (amount, userId) => t`Withdraw ${amount} from ${userId}?`,
    done: (amount, userId) => t`Withdrew ${amount} from ${userId}.`,
    repeated: (amount, userId) => t`Already withdrawn: this ${amount} left ${userId} once, and nothing more now.`,
    warning: t`This takes it out of the wallet. Paying it out is up to you.`,
  },
  chargebacks: {
    name: t`Charge back`,
    ask: (amount, userId) => t`Charge ${amount} back from ${userId}?`,
    done: (amount, userId) => t`Charged ${amount} back from ${userId}.`,
    repeated: (amount, userId) => t`Already charged back: this ${amount} left ${userId} once, and nothing more now.`,
    warning: t`What is not available becomes debt. Then the wallet is frozen, and its bids are voided until the debt is covered.`,
  },
};

/**
 * @param {string} userId
 * @param {() => boolean} isOtherTyped Whether the operator has typed another id, and so may mean that user.
 * @param {() => Promise<void>} reload
 */
export function payments(userId, isOtherTyped, reload) {
  const amount = field(t`Amount`, parseWhole, { name: "amount", inputmode: "numeric" });
  const doubts = h("div", { class: "stack" });
  let kind = "deposits";
  const kinds = Object.entries(PAYMENTS).map(([value, { name }]) => {
    const input = h("input", { type: "radio", name: "kind", checked: value === kind });
    input.addEventListener("input", () => choose(value));
    return { value, input, element: h("label", { class: "check" }, input, name) };
  });

  function choose(/** @type {string} */ chosen) {
    kind = chosen;
    kinds.forEach(({ value, input }) => (input.checked = value === kind));
    send.textContent = `${PAYMENTS[kind].name}: ${userId}`;
    send.classList.toggle("danger", kind !== "deposits");
  }

  async function pay() {
    const [sum, path, payment] = [amount.read(), userPath(userId, kind), PAYMENTS[kind]];
    const question = { title: payment.ask(sum, userId), action: payment.name, isDangerous: kind !== "deposits" };
    const other = isOtherTyped() && t`You have typed another id, but not looked it up.`;
    // Of these, only a chargeback has a place for a reason.
    const reason = kind === "chargebacks" ? reasonField() : undefined;
    if ((payment.warning || other) && !(await ask(question, other, payment.warning, reason?.element))) return;
    const { duplicate } = await post(path, { amount: sum, reason: reason?.readOptional() }).finally(drawDoubts);
    amount.set("");
    void reload();
    return (duplicate ? payment.repeated : payment.done)(sum, userId);
  }

  /** A payment that got no answer stays in sight until it has one, also after a reload. */
  function drawDoubts() {
    const notes = openRequests().map(({ path, body }) => {
      const open = Object.keys(PAYMENTS).find((it) => userPath(userId, it) === path);
      if (!open) return undefined;
      const again = () => {
        choose(open);
        amount.set(String(body.amount));
        element.requestSubmit();
      };
      const text = t`${PAYMENTS[open].name}, ${body.amount}: no answer came. Sending it again will not count twice.`;
      return h("div", { class: "doubt" }, h("p", {}, text), button(t`Send again`, again));
    });
    doubts.hidden = !fill(doubts, ...notes).hasChildNodes();
  }

  const choice = h(
    "div",
    { class: "actions", role: "radiogroup", "aria-label": t`Payment` },
    ...kinds.map((it) => it.element),
  );
  const { element, send } = form("", pay, choice, amount.element);
  element.append(doubts);
  choose(kind);
  drawDoubts();
  return card(t`Payment`, element);
}

/**
 * @param {string} userId
 * @param {import("../data/types.js").Wallet} wallet
 * @param {() => Promise<void>} reload
 */
export function walletControls(userId, { frozen }, reload) {
  const action = frozen ? t`Unfreeze` : t`Freeze`;
  async function toggle() {
    const voidBids = frozen ? undefined : checkbox(t`Also void their active bids`, "voidBids");
    await control(
      { title: frozen ? t`Unfreeze ${userId}?` : t`Freeze ${userId}?`, action, isDangerous: !frozen },
      (reason) =>
        repeat("POST", userPath(userId, frozen ? "unfreeze" : "freeze"), { voidBids: voidBids?.input.checked, reason }),
      frozen ? t`They can bid and withdraw again.` : t`They cannot bid or withdraw. Deposits and refunds still arrive.`,
      voidBids?.element,
    );
    await reload();
  }
  return h("div", { class: "actions" }, button(action, toggle));
}
