// The part of a bid that makes its gift somebody else's.

import { h, setText } from "../lib/dom.js";
import { parseText } from "../lib/parse.js";
import { t } from "../lib/text.js";
import { checkbox, field } from "./field.js";

export function recipientFields() {
  const recipient = field(t`Recipient's user id`, parseText, {
    name: "recipient",
    spellcheck: "false",
    autocapitalize: "off",
    hint: t`You pay, and they get the gift. A raise keeps the recipient unless you name another.`,
  });
  const note = field(t`Note`, parseText, { name: "note" });
  const anonymous = checkbox(t`Do not tell them who it is from`, "anonymous");
  const summary = h("summary", {}, t`Make it a gift for someone else`);
  // What is sent must show even while this is folded.
  recipient.input.addEventListener("input", () => {
    const id = recipient.readOptional();
    setText(summary, id ? t`A gift for ${id}` : t`Make it a gift for someone else`);
  });
  const fields = h("div", { class: "stack" }, recipient.element, note.element, anonymous.element);
  return {
    element: h("details", {}, summary, fields),
    read() {
      const isUsed = recipient.readOptional() || note.readOptional() || anonymous.input.checked;
      return isUsed
        ? { recipient: recipient.read(), note: note.readOptional(), anonymous: anonymous.input.checked }
        : {};
    },
  };
}
