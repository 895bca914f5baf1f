// One server and one browser for the tests of a file.

import { after, before } from "node:test";

import { DESKTOP, launch, newTab } from "./browser.js";
import { serve } from "./server.js";

export function setStage(...flags) {
  let browser;
  const stage = {
    server: undefined,
    tab: (t, options) => newTab(t, browser, options),
    async open(t, link, options) {
      const page = await stage.tab(t, options);
      await page.goto(link);
      return page;
    },
    /** An admin's tab, at the view that `address` names. */
    async operate(t, address = "", options = {}) {
      const link = `${stage.server.url}/#token=${stage.server.adminToken}`;
      const page = await stage.open(t, link, { viewport: DESKTOP, ...options });
      await page.waitForURL(/#\/console$/);
      if (address) await page.goto(`${stage.server.url}/#/${address}`);
      return page;
    },
  };
  before(async () => {
    browser = await launch();
    stage.server = await serve(...flags);
  });
  after(() => Promise.all([browser?.close(), stage.server?.stop()]));
  return stage;
}
