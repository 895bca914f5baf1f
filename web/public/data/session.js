// Who is here. The token is kept per tab, so that an operator and a bidder can work side by side.

import { InputError } from "../lib/parse.js";

const TOKEN_KEY = "outcry.token";
const GUEST_KEY = "outcry.guest";
const FAREWELL_KEY = "outcry.farewell";

/** The claims only choose what to show. The server checks the token on every request. */
export const session = { token: "", userId: "", isAdmin: false, isOperator: false, isGuest: false };

/** Takes the token from `#token=…`, or else the one that this tab had. Says whether there is one. */
export function resumeSession() {
  const link = new URLSearchParams(location.hash.slice(1));
  const token = link.get("token") ?? sessionStorage.getItem(TOKEN_KEY);
  if (token === null) return false;
  if (link.has("token")) history.replaceState(null, "", location.pathname);
  try {
    beginSession(token, !link.has("token") && sessionStorage.getItem(GUEST_KEY) === "true");
  } catch {
    forget("The token in that link is not whole. Ask for a new link.");
    return false;
  }
  if (link.has("auction")) history.replaceState(null, "", `#/auctions/${link.get("auction")}`);
  else if (link.has("token") && session.isOperator) history.replaceState(null, "", "#/console");
  return true;
}

/** Signs in as a new guest, which only a demo allows. Says whether it did. */
export async function inviteGuest() {
  try {
    if (!(await fetch("/demo")).ok) return false;
    const { token } = await (await fetch("/demo/guest", { method: "POST" })).json();
    beginSession(token, true);
    return true;
  } catch {
    return false;
  }
}

/**
 * @param {string} pasted A JWT, perhaps with quotes, line breaks, "Bearer" or a whole link around it.
 * @param {boolean} isGuest
 */
export function beginSession(pasted, isGuest) {
  const token = pasted.replace(/^.*token=|bearer\s|[\s"']|&.*/gi, "");
  const claims = readClaims(token);
  if (claims?.sub === undefined) throw new InputError("That is not a token. Paste all of it, with its two dots.");
  const roles = [claims.outcry_role].flat();
  const isAdmin = roles.includes("admin");
  const isOperator = isAdmin || roles.includes("service");
  Object.assign(session, { token, userId: claims.sub, isAdmin, isOperator, isGuest });
  sessionStorage.setItem(TOKEN_KEY, token);
  sessionStorage.setItem(GUEST_KEY, String(isGuest));
}

/**
 * Starts the page afresh, so that nothing of this user is left on it.
 * @param {string} [reason] For the sign-in form to show.
 */
export function endSession(reason = "") {
  forget(reason);
  // A guest's token fails when the demo has been restarted, and then their auction is gone too.
  if (session.isGuest || reason === "") history.replaceState(null, "", location.pathname);
  location.reload();
}

/** Why the last session ended, once. */
export function takeFarewell() {
  const reason = sessionStorage.getItem(FAREWELL_KEY) ?? "";
  sessionStorage.removeItem(FAREWELL_KEY);
  return reason;
}

/** @param {string} reason */
function forget(reason) {
  sessionStorage.removeItem(TOKEN_KEY);
  sessionStorage.setItem(FAREWELL_KEY, reason);
}

/**
 * @param {string} token
 * @returns {{sub?: string, outcry_role?: string | string[]} | undefined}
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
