// Calls the HTTP API, under whatever path the page was served from.

import { t } from "../lib/text.js";
import { hearDate } from "./clock.js";
import { host } from "./host.js";
import { beginSession, endSession, session } from "./session.js";

/** @import { List } from "./types.js" */

/** The server answers within 10 s. */
export const TIMEOUT_MS = 12_000;
/** What failed for now is tried again after one to two times this, so that not every page tries at once. */
const RETRY_MS = 1500;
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
 * Whether the same request may well succeed later.
 * @param {unknown} error
 */
export function isPassing(error) {
  return error instanceof ApiError && PASSING_FAULTS.includes(error.code);
}

/** @param {string} path */
export function get(path) {
  return send("GET", path);
}

/**
 * What needs no token, and so may come from a cache.
 * @param {string} path
 */
export async function getOpen(path) {
  return read(await reach(path, { signal: AbortSignal.timeout(TIMEOUT_MS) }));
}

/**
 * What needs no token, such as asking for one.
 * @param {string} path
 * @param {object} body
 */
export async function postOpen(path, body) {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  return read(await reach(path, { method: "POST", body: JSON.stringify(body), signal }));
}

/**
 * @param {string} path
 * @param {Record<string, string>} [filter]
 * @returns {Promise<List<any>>} With a `nextCursor` only if the list was too long to read whole.
 */
export async function getAll(path, filter = {}) {
  const data = [];
  for (let cursor = ""; ;) {
    const page = await get(withQuery(path, { ...filter, limit: 1000, cursor }));
    data.push(...page.data);
    if (page.nextCursor === null || data.length >= MOST_ITEMS) return { ...page, data };
    if (page.data.length === 0) return { ...page, data, nextCursor: null };
    cursor = page.nextCursor;
  }
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 */
export async function send(method, path, body) {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  return read(await authorized(path, "application/json", { method, body: JSON.stringify(body), signal }));
}

/**
 * A whole list, which may take any time.
 * @param {string} path
 */
export async function getCsv(path) {
  const response = await authorized(path, "text/csv", {});
  return response.ok ? response.blob().catch(offline) : read(response);
}

/**
 * Tries until it gets an answer.
 * @template Answer
 * @param {() => Promise<Answer>} attempt
 */
export async function persist(attempt) {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!isPassing(error)) throw error;
      await backOff();
    }
  }
}

export function backOff() {
  return pause(RETRY_MS * (1 + Math.random()));
}

/** @param {number} ms */
export function pause(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/**
 * The id goes in the query: browsers and proxies rewrite a path that holds `..` or a slash.
 * @param {string} userId
 * @param {string} part Such as "wallet".
 */
export function userPath(userId, part) {
  return withQuery(`/users/-/${part}`, { userId });
}

/**
 * @param {string} path
 * @param {Record<string, string | number | undefined>} parameters Empty ones are left out.
 */
export function withQuery(path, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => (value ?? "") !== "");
  const pairs = given.map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
  return path + (path.includes("?") ? "&" : "?") + pairs.join("&");
}

/**
 * A host's next token, while it is on its way.
 * @type {Promise<void> | undefined}
 */
let renewal;

/**
 * @param {string} path
 * @param {string} accept
 * @param {RequestInit} request
 */
async function authorized(path, accept, request) {
  const attempt = () => {
    const headers = { accept, authorization: `Bearer ${session.token}`, "content-type": "application/json" };
    return reach(path, { ...request, headers, cache: "no-store" });
  };
  const response = await attempt();
  if (response.status !== 401) return response;
  if (!host) {
    endSession(t`Your token has expired or is not for this server. Sign in with a new one.`);
    return response;
  }
  renewal ??= host
    .token()
    .then((token) => beginSession(token, false))
    .finally(() => (renewal = undefined));
  return renewal.then(attempt);
}

/**
 * @param {string} path
 * @param {RequestInit} request
 */
function reach(path, request) {
  return fetch(`.${path}`, request).catch(offline);
}

/**
 * @param {Response} response
 * @returns {Promise<any>}
 */
async function read(response) {
  const answer = await response.json().catch(offline);
  hearDate(response.headers);
  if (response.ok) return answer;
  // An answer without a code is a proxy's, which says nothing of what the server did.
  throw new ApiError({ code: "offline", ...answer });
}

/** @returns {never} */
function offline() {
  throw new ApiError({ code: "offline" });
}
