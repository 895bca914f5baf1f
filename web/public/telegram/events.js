// Events to and from the Telegram client: an app that shows the page, or the web client that frames it.

/** @type {any} */
const globals = window;
/** @type {Set<(type: string, data: any) => void>} */
const listeners = new Set();

/**
 * @param {string} type
 * @param {object} [data]
 */
export function post(type, data = {}) {
  if (globals.TelegramWebviewProxy) globals.TelegramWebviewProxy.postEvent(type, JSON.stringify(data));
  // The page's policy decides who may be its parent.
  else if (parent !== window) parent.postMessage(JSON.stringify({ eventType: type, eventData: data }), "*");
}

/**
 * @param {string} type
 * @param {(data: any) => void} listener
 * @returns {() => void} Stops listening.
 */
export function on(type, listener) {
  /** @type {(given: string, data: any) => void} */
  const filtered = (given, data) => void (given === type && listener(data ?? {}));
  listeners.add(filtered);
  return () => void listeners.delete(filtered);
}

/**
 * What Telegram wrote as JSON, or else an empty object.
 * @param {string | null} text
 * @returns {Record<string, any>}
 */
export function readObject(text) {
  try {
    return Object(JSON.parse(text ?? ""));
  } catch {
    return {};
  }
}

/** @type {(type: string, data: any) => void} */
const receiveEvent = (type, data) => listeners.forEach((listener) => listener(type, data));

globals.Telegram = { WebView: { receiveEvent } };
// Some of Telegram's apps call it by its older name.
globals.TelegramGameProxy = { receiveEvent };
addEventListener("message", ({ source, data }) => {
  if (source !== parent) return;
  const { eventType, eventData } = readObject(data);
  receiveEvent(eventType, eventData);
});
