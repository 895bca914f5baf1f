// An HTTP server between the bridge and one of its peers, on which a test can lay traps for requests.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/**
 * @typedef {{status: number, body: unknown}} Answer A body that is a string is sent as it is.
 * @typedef {{method: string, url: string, headers: Record<string, any>, body: string, gone: AbortSignal}} Request
 * @typedef {"before" | "after"} Moment Whether the peer has yet to act on the request, or has acted but not answered.
 * @typedef {(request: Request) => Promise<Answer | "cut" | void> | Answer | "cut" | void} Trap
 *   It gives the answer, or cuts the connection, or else lets the request go on.
 */

const PATIENCE_MS = 60_000;

/** @param {(request: Request) => Promise<Answer>} peer */
export async function wire(peer) {
  /** @type {Set<{moment: Moment, path: RegExp, trap: Trap}>} */
  const traps = new Set();

  /** @type {(moment: Moment, request: Request) => Promise<Answer | "cut" | undefined>} */
  async function spring(moment, request) {
    for (const laid of [...traps]) {
      const result = laid.moment === moment && laid.path.test(request.url) && (await laid.trap(request));
      if (result) return result;
    }
  }

  const server = createServer(async (incoming, outgoing) => {
    const gone = new AbortController();
    outgoing.on("close", () => gone.abort());
    const body = await text(incoming).catch(() => undefined);
    if (body === undefined) return;
    const request = { method: incoming.method, url: incoming.url, headers: incoming.headers, body, gone: gone.signal };
    let answer = await spring("before", request);
    if (!answer) {
      const given = await peer(request);
      answer = (await spring("after", request)) ?? given;
    }
    if (answer === "cut") return outgoing.destroy();
    outgoing.writeHead(answer.status, { "content-type": "application/json" });
    outgoing.end(typeof answer.body === "string" ? answer.body : JSON.stringify(answer.body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  /** Lays a trap, until the function that it returns is called. @type {(m: Moment, p: RegExp, t: Trap) => () => void} */
  function always(moment, path, trap) {
    const laid = { moment, path, trap };
    traps.add(laid);
    return () => void traps.delete(laid);
  }

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    always,
    /** Lays a trap for one request, and resolves once it has run. @type {(m: Moment, p: RegExp, t: Trap) => Promise<void>} */
    once(moment, path, trap) {
      return new Promise((resolve, reject) => {
        const patience = setTimeout(() => reject(new Error(`no request for ${path} came`)), PATIENCE_MS).unref();
        const lift = always(moment, path, async (request) => {
          lift();
          clearTimeout(patience);
          const result = await trap(request);
          resolve();
          return result;
        });
      });
    },
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}

/** A peer that passes requests on to the server at `url`. @type {(url: string) => (request: Request) => Promise<any>} */
export function forwardTo(url) {
  return async ({ method, url: path, headers: { authorization }, body, gone }) => {
    // A request that changes something takes effect even if its sender has died.
    const options = method === "GET" ? { signal: gone } : { body };
    try {
      const response = await fetch(url + path, { method, headers: { authorization }, ...options });
      return { status: response.status, body: await response.text() };
    } catch {
      return "cut";
    }
  };
}
