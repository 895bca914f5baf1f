// Cancels an auction, after asking.

import { post } from "../data/http.js";
import { putAuction } from "../data/store.js";
import { button, h } from "../lib/dom.js";
import { form } from "../parts/form.js";

/** @import { Auction } from "../data/types.js" */

/**
 * @param {Auction} auction
 * @param {string} label
 */
export function cancelButton(auction, label) {
  return button(label, () => confirmCancel(auction), {
    class: "button danger",
    "aria-label": `${label}: ${auction.name}`,
  });
}

/** @param {Auction} auction */
function confirmCancel({ id, name }) {
  const keep = button("Keep it running", () => dialog.close(), { autofocus: true });
  const { element, send } = form(
    "Cancel and refund",
    async () => {
      putAuction(await post(`/auctions/${id}/cancel`));
      dialog.close();
    },
    keep,
  );
  send.className = "button primary danger";
  const dialog = h(
    "dialog",
    { class: "card", "aria-labelledby": "cancel-title" },
    h("h2", { id: "cancel-title" }, "Cancel ", h("bdi", {}, name), "?"),
    h("p", {}, "Every active bid is refunded. Gifts already won stay won. This cannot be undone."),
    element,
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}
