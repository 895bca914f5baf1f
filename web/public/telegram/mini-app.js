// Makes the page a Telegram Mini App. Only a visit from Telegram loads this folder.

import { ApiError, persist, postOpen } from "../data/http.js";
import { InputError } from "../lib/parse.js";
import { t } from "../lib/text.js";
import { on, post, readObject } from "./events.js";

/** The page's colours, and Telegram's names for them. The others follow light or dark, and so keep their contrast. */
const COLOURS = { "--page": "secondary_bg_color", "--surface": "bg_color", "--text": "text_color" };
const COLOUR = /^#[0-9a-f]{6}$/i;

/**
 * @param {URLSearchParams} launch
 * @returns {Promise<import("../data/host.js").Host>}
 */
export async function connect(launch) {
  const initData = launch.get("tgWebAppData") ?? "";
  const user = readObject(new URLSearchParams(initData).get("user"));
  const start = new URLSearchParams(location.search).get("tgWebAppStartParam") ?? "";

  applyTheme(readObject(launch.get("tgWebAppThemeParams")));
  on("theme_changed", ({ theme_params }) => applyTheme(theme_params ?? {}));
  post("web_app_request_theme");
  post("web_app_expand");
  post("web_app_ready");
  if (!user.allows_write_to_pm) post("web_app_request_write_access");

  // The views that it uses can be loaded only once the language has been.
  const stars = () => import("./stars.js");
  return {
    token: () => logIn(initData),
    language: user.language_code,
    auctionId: /^[0-9a-f]{24}$/i.test(start) ? start.toLowerCase() : undefined,
    topUp: async (lack) => (await stars()).topUp(lack),
    walletCard: async () => (await stars()).refunds(),
  };
}

/**
 * @param {string} initData
 * @returns {Promise<string>}
 */
async function logIn(initData) {
  try {
    return (await persist(() => postOpen("/telegram/session", { initData }))).token;
  } catch (error) {
    const isStale = error instanceof ApiError && error.code === "unauthorized";
    throw isStale ? new InputError(t`Close this page, and open it again from Telegram.`) : error;
  }
}

/** @param {Record<string, string>} theme */
function applyTheme(theme) {
  if (!COLOUR.test(theme.bg_color)) return;
  const { style } = document.documentElement;
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(theme.bg_color.slice(at, at + 2), 16));
  style.colorScheme = 0.299 * red + 0.587 * green + 0.114 * blue < 128 ? "dark" : "light";
  for (const [ours, theirs] of Object.entries(COLOURS)) {
    style.setProperty(ours, COLOUR.test(theme[theirs]) ? theme[theirs] : null);
  }
}
