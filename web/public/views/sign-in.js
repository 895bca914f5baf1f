// Asks for a token.

import { beginSession, takeFarewell } from "../data/session.js";
import { fill, h, setTitle } from "../lib/dom.js";
import { field, form } from "../parts/form.js";

/**
 * @param {HTMLElement} main
 * @returns {Promise<void>} Once a session has begun.
 */
export function signIn(main) {
  return new Promise((resolve) => {
    const token = field("Token", (pasted) => beginSession(pasted, false), {
      spellcheck: "false",
      autocapitalize: "off",
    });
    const waiting = new AbortController();
    const { element, say } = form(
      "Sign in",
      async () => {
        token.read();
        waiting.abort();
        resolve();
      },
      token.element,
    );
    // A link with a token may be opened in this very tab.
    addEventListener("hashchange", () => location.reload(), { signal: waiting.signal });
    setTitle("Sign in");
    fill(
      main,
      h(
        "section",
        { class: "card sign-in" },
        h("img", { src: "/assets/icon.svg", alt: "" }),
        h("h1", {}, "Sign in to Outcry"),
        h("p", {}, "Open the link that the auction's operator gave you, or paste your token here."),
        element,
        h("p", { class: "hint" }, "Running this server? ", h("code", {}, "outcry token"), " prints one."),
      ),
    );
    say(takeFarewell());
    token.input.focus();
  });
}
