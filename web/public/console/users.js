// Looks a user up, and credits them.

import { post, userPath } from "../data/http.js";
import { h } from "../lib/dom.js";
import { whole } from "../lib/format.js";
import { parseWhole } from "../lib/parse.js";
import { account } from "../parts/account.js";
import { field, form } from "../parts/form.js";
import { userAddress } from "../parts/links.js";
import { card, empty } from "../parts/states.js";
import { parseUserId } from "./limits.js";

/**
 * @param {AbortSignal} _signal
 * @param {string} encodedId
 */
export function usersTab(_signal, encodedId) {
  // Unlike `decodeURIComponent`, this never throws on a mangled link.
  const userId = new URLSearchParams(`id=${encodedId.replace(/[+&]/g, encodeURIComponent)}`).get("id") ?? "";
  const found = userId === "" ? undefined : account(userId);
  const sought = field("User id", parseUserId, { value: userId, spellcheck: "false", autocapitalize: "off" });
  const lookUp = async () => {
    if (sought.read() === userId) await found?.reload();
    else location.hash = userAddress(sought.read());
  };
  const search = card("Look up a user", form("Look up", lookUp, sought.element).element);
  return h(
    "div",
    { class: "split" },
    h("div", { class: "stack" }, search, found && credit(userId, found.reload)),
    found?.element ?? empty("Enter a user id to see their wallet, gifts and ledger, or to credit them."),
  );
}

/**
 * @param {string} userId
 * @param {() => Promise<void>} reload
 */
function credit(userId, reload) {
  const amount = field("Amount", parseWhole, { inputmode: "numeric" });
  const deposit = async () => {
    const credited = amount.read();
    await post(userPath(userId, "deposits"), { amount: credited });
    amount.set("");
    void reload();
    return `Credited ${whole(credited)}.`;
  };
  return card(`Credit ${userId}`, form("Credit", deposit, amount.element).element);
}
