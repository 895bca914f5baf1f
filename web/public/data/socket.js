// A WebSocket that notices when it has died, and reconnects.

import { session } from "./session.js";

/** The server sends a heartbeat after 5 s of silence, so this is two missed ones. */
const SILENCE_LIMIT_MS = 12_000;
const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 8000;
/** The close code of a user's oldest socket, when they have opened too many. */
const REPLACED = 4000;

/**
 * @param {{up: () => void, down: () => void, message: (type: string, data: any) => void}} on
 * @returns {(type: string, data: object) => void} Sends a message, unless the socket is down.
 */
export function keepSocket(on) {
  /** @type {WebSocket} */
  let socket;
  let retryMs = FIRST_RETRY_MS;
  let timer = 0;

  /**
   * @param {() => void} act
   * @param {number} ms
   */
  function schedule(act, ms) {
    clearTimeout(timer);
    timer = setTimeout(act, ms);
  }

  function connect() {
    const address = new URL("ws/auction", location.href).href.replace("http", "ws");
    socket = new WebSocket(address, ["outcry", `bearer.${session.token}`]);
    schedule(drop, SILENCE_LIMIT_MS);
    socket.onopen = on.up;
    socket.onclose = drop;
    socket.onmessage = (event) => {
      retryMs = FIRST_RETRY_MS;
      schedule(drop, SILENCE_LIMIT_MS);
      const { type, data } = JSON.parse(event.data);
      on.message(type, data);
    };
  }

  /** @param {CloseEvent} [closed] */
  function drop(closed) {
    // A dead peer never answers the close, so we do not wait for it.
    socket.onopen = socket.onclose = socket.onmessage = null;
    socket.close();
    if (closed?.code === REPLACED) {
      // Connecting at once would close the socket of the next tab, and so on for ever.
      clearTimeout(timer);
      addEventListener("focus", connect, { once: true });
    } else {
      // At random, so that a restarted server is not met by every page at once.
      schedule(connect, retryMs * (0.5 + Math.random() / 2));
      retryMs = Math.min(2 * retryMs, LONGEST_RETRY_MS);
    }
    on.down();
  }

  connect();
  return (type, data) => {
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type, data }));
  };
}
