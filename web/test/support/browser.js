// Drives the Chromium or Firefox on PATH, and fails a test in which the page throws, logs an error or breaks its own policy.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import axe from "axe-core";
import { chromium, firefox } from "playwright-core";

/** Generous, since a busy machine must not fail a test. */
const PATIENCE_MS = 60_000;
export const PHONE = { width: 390, height: 844 };
export const SMALL_PHONE = { width: 360, height: 640 };
export const DESKTOP = { width: 1200, height: 860 };
/** What the browser itself logs when a request is refused or the server is away. */
export const NETWORK_NOISE = /^(Failed to load resource|WebSocket connection to)/;

export function launch(program = process.env.OUTCRY_BROWSER ?? "chromium") {
  const executablePath = process.env.PATH.split(delimiter)
    .map((directory) => join(directory, program))
    .find(existsSync);
  assert(executablePath, `${program} is not on PATH`);
  if (program.startsWith("firefox")) return launchFirefox(executablePath);
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

async function launchFirefox(executablePath) {
  // This channel speaks WebDriver BiDi, and so drives a Firefox that was not built for Playwright.
  const browser = await firefox.launch({ executablePath, channel: "moz-firefox" });
  // Playwright sets each profile's colour scheme with a command that Firefox ESR does not have yet.
  const session = browser._connection.toImpl(browser)._browserSession;
  const send = session.send.bind(session);
  session.send = async (method, ...rest) =>
    method === "emulation.setMediaFeaturesOverride" ? {} : send(method, ...rest);
  return browser;
}

/** A tab in a profile of its own, which closes with test `t`. Errors that match `expected` are let through. */
export async function newTab(t, browser, { expected, ...options } = {}) {
  const context = await browser.newContext({ viewport: PHONE, locale: "en-US", reducedMotion: "reduce", ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const faults = [];
  context.on("weberror", (fault) => faults.push(fault.error().stack));
  context.on("console", (message) => {
    if (message.type() === "error" && !expected?.test(message.text())) faults.push(message.text());
  });
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  return context.newPage();
}

/** Waits until `text` is visible within a page or a part of it. */
export function sees(scope, text) {
  return scope.getByText(text).filter({ visible: true }).first().waitFor();
}

export async function until(what, holds) {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await holds())) {
    assert(Date.now() < deadline, `timed out waiting until ${what}`);
    await sleep(50);
  }
}

export const region = (page, name) => page.getByRole("region", { name });
export const notices = (page) => page.getByRole("log");
export const bidButton = (page) => page.getByRole("button", { name: /^(Bid|Raise)/ });
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
export const follow = (page, name) => page.getByRole("link", { name }).first().click();

/** Presses the bid button as someone would who has had time to read it. */
export async function pressCalmly(page, name) {
  await page.getByRole("button", { name, exact: true }).waitFor();
  await sleep(1100);
  await press(page, name);
}

/** Answers the open dialog, and waits until it has done its work. */
export async function agree(page, action, texts = {}) {
  const dialog = page.getByRole("dialog").last();
  await fillIn(dialog, texts);
  await press(dialog, action);
  await dialog.waitFor({ state: "detached" });
}

export async function fillIn(scope, texts) {
  for (const [name, text] of Object.entries(texts)) await scope.getByRole("textbox", { name, exact: true }).fill(text);
}

export function seesNo(scope, text) {
  return scope.getByText(text).filter({ visible: true }).first().waitFor({ state: "hidden" });
}

/** Lets the page's posts reach the server, and loses their answers. It gives the function that ends this. */
export async function loseAnswers(page) {
  await page.evaluate(() => {
    const { fetch } = window;
    window.mend = () => void (window.fetch = fetch);
    window.fetch = async (path, request) => {
      const response = await fetch(path, request);
      if (request.method === "POST") throw new TypeError("The connection was lost");
      return response;
    };
  });
  return () => page.evaluate(() => window.mend());
}

export async function bid(page, typed) {
  await page.getByRole("textbox", { name: "Your bid" }).fill(typed);
  await bidButton(page).click();
}

export function hasBalance(page, amount) {
  return page.getByRole("link", { name: `Wallet ${amount}`, exact: true }).waitFor();
}

/** Headless Chromium never hides a tab, so this tells the page what a browser would. */
export function setHidden(page, hidden) {
  return page.evaluate((value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, hidden);
}

/** Holds the view to axe's WCAG rules in light and dark, and to the width of its screen. */
export async function assertAccessible(page, colorSchemes = ["dark", "light"]) {
  await page.evaluate(axe.source);
  for (const colorScheme of colorSchemes) {
    await page.evaluate((scheme) => (document.documentElement.style.colorScheme = scheme), colorScheme);
    const options = { runOnly: ["wcag2a", "wcag2aa", "wcag21aa"], preload: false };
    const { violations } = await page.evaluate((options) => window.axe.run(options), options);
    const found = violations.flatMap(({ id, nodes }) => nodes.map((node) => `${colorScheme} ${id}: ${node.html}`));
    assert.deepEqual(found, []);
  }
  const { fits, outside } = await page.evaluate(() => ({
    fits: document.documentElement.scrollWidth <= innerWidth,
    outside: [...document.querySelectorAll("body *")]
      .filter((element) => element.getBoundingClientRect().right > innerWidth)
      .map((element) => element.cloneNode().outerHTML),
  }));
  assert(fits, `the view scrolls sideways: ${outside.join(" ")}`);
}
