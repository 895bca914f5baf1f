// Requests that change something. Each is safe to repeat, by its nature or by its request id.

import { browserStorage } from "../lib/storage.js";
import { ApiError, isPassing, pause, send, TIMEOUT_MS } from "./http.js";
import { session } from "./session.js";

/** The waits before a request is sent again by itself. After them, the user decides. */
const RETRY_DELAYS_MS = [400, 1200];
/** The refusals that come before the server looks at a request's id, and so say nothing of an earlier try. */
const BLIND_REFUSALS = ["unauthorized", "forbidden", "internal", "request_timeout"];

/** @typedef {{path: string, body: Record<string, any>, requestId: string}} OpenRequest */

/**
 * Until its fate is known, the same request keeps the same id: through retries, reloads and other tabs.
 * @param {string} path
 * @param {object} body
 */
export async function post(path, body) {
  const earlier = openRequests().find((open) => isSame(open, path, body));
  const requestId = earlier?.requestId ?? newRequestId();
  if (!earlier) saveRequests([...openRequests(), { path, body, requestId }]);
  try {
    const answer = await repeat("POST", path, { ...body, requestId }, earlier !== undefined);
    closeRequest(path, body);
    return answer;
  } catch (error) {
    const isRefused = error instanceof ApiError && ![...BLIND_REFUSALS, "outcome_unknown"].includes(error.code);
    if (isRefused) closeRequest(path, body);
    throw error;
  }
}

/**
 * Sends what takes effect once however often it arrives.
 * @param {string} method
 * @param {string} path
 * @param {object} body
 * @param {boolean} [mayBeDone] By an earlier try.
 */
export async function repeat(method, path, body, mayBeDone = false) {
  const deadline = performance.now() + TIMEOUT_MS;
  for (let attempt = 0; ; attempt++) {
    try {
      return await send(method, path, body);
    } catch (error) {
      if (!(error instanceof ApiError && isPassing(error))) throw error;
      mayBeDone ||= error.code === "offline" || error.code === "outcome_unknown";
      const isLast = attempt === RETRY_DELAYS_MS.length || performance.now() >= deadline;
      if (isLast) throw mayBeDone ? new ApiError({ code: "outcome_unknown" }) : error;
      await pause(RETRY_DELAYS_MS[attempt]);
    }
  }
}

/**
 * This user's requests that have had no answer.
 * @returns {OpenRequest[]}
 */
export function openRequests() {
  return browserStorage.get(`requests ${session.userId}`) ?? [];
}

/**
 * Its fate is known, so the same again would be a new request.
 * @param {string} path
 * @param {object} body
 */
export function closeRequest(path, body) {
  saveRequests(openRequests().filter((open) => !isSame(open, path, body)));
}

/** @param {OpenRequest[]} requests */
function saveRequests(requests) {
  browserStorage.set(`requests ${session.userId}`, requests.length > 0 ? requests : undefined);
}

/**
 * A reason that is worded anew does not make it another request.
 * @param {OpenRequest} open
 * @param {string} path
 * @param {object} body
 */
function isSame(open, path, body) {
  const gist = (/** @type {object} */ it) => JSON.stringify({ ...it, reason: undefined });
  return open.path === path && gist(open.body) === gist(body);
}

/** `crypto.randomUUID` is missing on plain HTTP. */
function newRequestId() {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join("-");
}
