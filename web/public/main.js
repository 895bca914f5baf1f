// Starts the page: finds out who is here, then opens the feed and the first view.

import { startFeed } from "./data/feed.js";
import { inviteGuest, resumeSession } from "./data/session.js";
import { startNotices } from "./parts/notices.js";
import { startRoutes } from "./routes.js";
import { shell } from "./views/shell.js";
import { signIn } from "./views/sign-in.js";

const main = /** @type {HTMLElement} */ (document.querySelector("main"));

if (!resumeSession()) {
  if (!(await inviteGuest())) await signIn(main);
  else if (location.hash === "") history.replaceState(null, "", "#/live");
}
main.before(shell(main));
startNotices();
startFeed();
startRoutes(main);
