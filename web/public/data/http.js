// Calls the HTTP API. Whatever creates or moves something is sent under a request id, and so is safe to repeat.

import { hearDate } from "./clock.js";
import { endSession, session } from "./session.js";

/** @import { List } from "./types.js" */

/** The server answers within 10 s. */
const TIMEOUT_MS = 12_000;
/** The waits before a request is sent again by itself. After them, the user decides. */
const RETRY_DELAYS_MS = [400, 1200];
const PASSING_FAULTS = ["offline", "outcome_unknown", "unavailable", "rate_limited"];
/** A list that is shown newest first has to be read whole. This many items are the most that we take. */
const MOST_ITEMS = 10_000;

export class ApiError extends Error {
  /** @param {{code: string, detail?: string, minAmount?: number, maxAmount?: number}} problem */
  constructor(problem) {
    super(problem.detail);
    this.problem = problem;
    this.code = problem.code;
  }
}

/**
 * The id of each request that has not succeeded yet, by its path and body.
 * @type {Map<string, string>}
 */
const openRequests = new Map();

/** @param {string} path */
export function get(path) {
  return send(path, { method: "GET" });
}

/**
 * Until it succeeds, the same request keeps the same id, however often the page or the user repeats it.
 * @param {string} path
 * @param {object} [body]
 */
export async function post(path, body) {
  const key = JSON.stringify([path, body]);
  const requestId = openRequests.get(key) ?? newRequestId();
  openRequests.set(key, requestId);
  let mayBeDone = false;
  for (let attempt = 0; ; attempt++) {
    try {
      const answer = await send(path, { method: "POST", body: body && JSON.stringify({ ...body, requestId }) });
      openRequests.delete(key);
      return answer;
    } catch (error) {
      if (!(error instanceof ApiError && PASSING_FAULTS.includes(error.code))) throw error;
      mayBeDone ||= error.code === "offline" || error.code === "outcome_unknown";
      if (attempt === RETRY_DELAYS_MS.length) throw mayBeDone ? new ApiError({ code: "outcome_unknown" }) : error;
      await pause(RETRY_DELAYS_MS[attempt]);
    }
  }
}

/**
 * @param {string} path
 * @param {Record<string, string>} [filter]
 * @returns {Promise<List<any>>} With a `nextCursor` only if the list was too long to read whole.
 */
export async function getAll(path, filter = {}) {
  const query = new URLSearchParams({ ...filter, limit: "1000" });
  const data = [];
  for (;;) {
    const page = await get(`${path}${path.includes("?") ? "&" : "?"}${query}`);
    data.push(...page.data);
    if (page.nextCursor === null || page.data.length === 0 || data.length >= MOST_ITEMS) return { ...page, data };
    query.set("cursor", page.nextCursor);
  }
}

/**
 * The id goes in the query: browsers and proxies rewrite a path that holds `..` or a slash.
 * @param {string} userId
 * @param {string} part Such as "wallet".
 */
export function userPath(userId, part) {
  return `/users/-/${part}?userId=${encodeURIComponent(userId)}`;
}

/** @param {number} ms */
export function pause(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/**
 * @param {string} path
 * @param {{method: string, body?: string}} request
 * @returns {Promise<any>}
 */
async function send(path, request) {
  const headers = { authorization: `Bearer ${session.token}`, "content-type": "application/json" };
  let response, answer;
  try {
    response = await fetch(path, { ...request, headers, cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) });
    answer = await response.json();
  } catch {
    throw new ApiError({ code: "offline" });
  }
  hearDate(response.headers.get("date"));
  if (response.ok) return answer;
  if (response.status === 401) endSession("Your token has expired or is not for this server. Sign in with a new one.");
  // An answer without a code is a proxy's, which says nothing of what the server did.
  throw new ApiError({ code: "offline", ...answer });
}

/** `crypto.randomUUID` is missing on plain HTTP. */
function newRequestId() {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join("-");
}
