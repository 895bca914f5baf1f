// The fallback while the socket is down: asks again and again, but never from a hidden tab.

const SHORTEST_WAIT_MS = 2000;
const LONGEST_WAIT_MS = 10_000;

/** @param {() => Promise<boolean>} poll Says whether anything had changed. It never rejects. */
export function poller(poll) {
  let isWanted = false;
  let waitMs = 0;
  let timer = 0;

  async function run() {
    clearTimeout(timer);
    if (document.hidden) return;
    const hasChanged = await poll();
    waitMs = Math.min((hasChanged ? 0 : waitMs) + SHORTEST_WAIT_MS, LONGEST_WAIT_MS);
    // Another run may have ended meanwhile, and only one of them may go on.
    clearTimeout(timer);
    if (isWanted) timer = setTimeout(run, waitMs);
  }

  function restart() {
    waitMs = 0;
    void run();
  }

  // Also with the socket up: a phone may have frozen the tab, and the socket with it.
  document.addEventListener("visibilitychange", restart);
  return {
    start() {
      if (!isWanted) {
        isWanted = true;
        restart();
      }
    },
    stop() {
      isWanted = false;
      clearTimeout(timer);
    },
  };
}
