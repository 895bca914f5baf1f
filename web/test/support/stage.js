// One server and one browser for the tests of a file.

import { after, before } from "node:test";

import { launch, newTab } from "./browser.js";
import { serve } from "./server.js";

export function setStage() {
  let browser;
  const stage = {
    server: undefined,
    tab: (t, options) => newTab(t, browser, options),
    async open(t, link, options) {
      const page = await stage.tab(t, options);
      await page.goto(link);
      return page;
    },
  };
  before(async () => {
    browser = await launch();
    stage.server = await serve();
  });
  after(() => Promise.all([browser?.close(), stage.server?.stop()]));
  return stage;
}
