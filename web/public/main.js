// Starts the page: finds out who is here and what they speak, and only then loads the views.

import { findHost, host } from "./data/host.js";
import { persist, send } from "./data/http.js";
import { beginSession, isTokenLink, resumeSession, session } from "./data/session.js";
import { loadSettings, settings } from "./data/settings.js";
import { button, fill } from "./lib/dom.js";
import { t } from "./lib/text.js";
import { advice } from "./parts/advice.js";
import { empty } from "./parts/states.js";

const main = /** @type {HTMLElement} */ (document.querySelector("main"));

// A link with a token may be opened in this very tab.
addEventListener("hashchange", () => isTokenLink() && location.reload());

try {
  await findHost();
  await loadSettings(host?.language);
  if (host) beginSession(await host.token(), false);
  else resumeSession();
  if (!session.token && settings.isDemo) {
    beginSession((await persist(() => send("POST", "/demo/guest"))).token, true);
    if (location.hash === "") history.replaceState(null, "", "#/live");
  }
  (await import("./routes.js")).start(main);
} catch (error) {
  const again = button(t`Try again`, () => location.reload());
  fill(main, empty(advice(error), again));
}
