// Asks for a token.

import { beginSession, formerPlace, takeFarewell } from "../data/session.js";
import { h, setTitle } from "../lib/dom.js";
import { t } from "../lib/text.js";
import { field } from "../parts/field.js";
import { form } from "../parts/form.js";

export function signInView() {
  const token = field(t`Token`, (pasted) => beginSession(pasted, false), {
    spellcheck: "false",
    autocapitalize: "off",
  });
  const signIn = async () => {
    token.read();
    const place = formerPlace();
    if (/^(#\/?|#\/sign-in)?$/.test(location.hash)) history.replaceState(null, "", place);
    location.reload();
  };
  const { element, say } = form(t`Sign in`, signIn, token.element);
  setTitle(t`Sign in`);
  say(takeFarewell());
  requestAnimationFrame(() => token.input.focus());
  return h(
    "section",
    { class: "card sign-in" },
    h("h1", {}, t`Sign in to Outcry`),
    h("p", {}, t`Open the link that the auction's operator gave you, or paste your token here.`),
    element,
    h("p", { class: "hint" }, t`Running this server? This prints one:`, " ", h("code", {}, "outcry token")),
  );
}
