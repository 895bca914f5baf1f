// Who is here. The token is kept per tab, so that an operator and a bidder can work side by side.

import { InputError } from "../lib/parse.js";
import { browserStorage, tabStorage } from "../lib/storage.js";
import { t } from "../lib/text.js";

/** The claims only choose what to show. The server checks the token on every request. */
export const session = {
  /** Empty for a visitor who has not signed in. */
  token: "",
  userId: "",
  /** @type {unknown[]} */
  tags: [],
  /** A viewer, a service or an admin. Each of these three includes the next. */
  isOperator: false,
  isService: false,
  isAdmin: false,
  isGuest: false,
};

/** Whether the address is a link that signs somebody in. */
export function isTokenLink() {
  return /[#&?]token=/.test(location.hash);
}

/** Takes the token from `#token=…`, or else the one that this tab had. */
export function resumeSession() {
  if (!isTokenLink()) {
    const saved = tabStorage.get("session");
    if (saved) beginSession(saved.token, saved.isGuest);
    return;
  }
  const link = location.hash;
  const auctionId = /auction(?:=|s\/)([0-9a-f]{24})/i.exec(link)?.[1];
  try {
    beginSession(link, false);
  } catch {
    forget(t`The token in that link is not whole. Ask for a new link.`);
  }
  const former = formerPlace();
  history.replaceState(null, "", auctionId ? `#/auctions/${auctionId}` : former);
}

/**
 * @param {string} pasted A JWT, perhaps with quotes, line breaks, "Bearer" or a whole link around it.
 * @param {boolean} isGuest
 */
export function beginSession(pasted, isGuest) {
  const token = pasted.replace(/^.*?token=|bearer\s|[\s"']|[&?#%].*/gi, "");
  const claims = readClaims(token);
  if (claims?.sub === undefined) throw new InputError(t`That is not a token. Paste all of it, with its two dots.`);
  const roles = [claims.outcry_role].flat();
  const isAdmin = roles.includes("admin");
  const isService = isAdmin || roles.includes("service");
  const isOperator = isService || roles.includes("viewer");
  const tags = [claims.outcry_tags].flat();
  Object.assign(session, { token, userId: claims.sub, tags, isOperator, isService, isAdmin, isGuest });
  tabStorage.set("session", { token, isGuest });
}

/**
 * Starts the page afresh, so that nothing of this user is left on it.
 * @param {string} [reason] For the sign-in form to show. Without one, the user has signed out.
 */
export function endSession(reason = "") {
  forget(reason);
  // A guest's token fails when the demo has been restarted, and then their auction is gone too.
  if (session.isGuest || reason === "") history.replaceState(null, "", location.pathname);
  // Their next link may well open in another tab.
  else browserStorage.set(`place ${session.userId}`, tabStorage.get("place"));
  location.reload();
}

/** Notes the auction on show, if any, for a new sign-in to return to. */
export function notePlace() {
  if (location.hash === "#/sign-in") return;
  tabStorage.set("place", location.hash.startsWith("#/auctions/") ? location.hash : undefined);
}

/** Where a user who has just signed in goes, unless their link says. */
export function formerPlace() {
  const key = `place ${session.userId}`;
  const place = tabStorage.get("place") ?? browserStorage.get(key);
  browserStorage.set(key, undefined);
  return place ?? (session.isOperator ? "#/console" : "#/");
}

/**
 * Why the last session ended, until the page is next loaded.
 * @returns {string}
 */
export function takeFarewell() {
  const reason = tabStorage.get("farewell") ?? "";
  tabStorage.set("farewell", undefined);
  return reason;
}

/** @param {string} reason */
function forget(reason) {
  tabStorage.set("session", undefined);
  tabStorage.set("farewell", reason);
}

/**
 * @param {string} token
 * @returns {{sub?: string, outcry_role?: string | string[], outcry_tags?: unknown} | undefined}
 */
function readClaims(token) {
  const payload = /^[\w-]+\.([\w-]+)\.[\w-]+$/.exec(token)?.[1] ?? "";
  try {
    const bytes = Uint8Array.from(atob(payload.replaceAll("-", "+").replaceAll("_", "/")), (it) => it.charCodeAt(0));
    // A numeric `sub` means its decimal spelling, and may be too long for a number.
    return JSON.parse(new TextDecoder().decode(bytes).replace(/("sub"\s*:\s*)(-?\d+)/, '$1"$2"'));
  } catch {
    return undefined;
  }
}
