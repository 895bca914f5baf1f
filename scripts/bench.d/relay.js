// The crowd's baseline, for Bun: it answers each bid at once, with no check, book or disk, and publishes ticks.
// A tick has the contents of Outcry's, in one message where Outcry sends eleven. It prints its URL when it is ready.

const TICK_MS = 100;
const PLACES = 10;

let acceptedBids = 0;
let publishedBids = 0;
/** @type {{auctionId: string, paddle: number, amount: number, timestamp: number}[]} */
const latest = [];

const server = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  fetch(request) {
    const claims = new URL(request.url).searchParams.get("token").split(".")[1];
    const data = { userId: JSON.parse(Buffer.from(claims, "base64url")).sub };
    return server.upgrade(request, { data }) ? undefined : new Response(null, { status: 400 });
  },
  websocket: {
    idleTimeout: 0,
    message(socket, text) {
      const { type, data } = JSON.parse(text);
      if (type === "subscribe") {
        socket.subscribe("ticks");
        socket.send(tick(data.auctionId));
        return;
      }
      const { auctionId, userId = socket.data.userId, amount, requestId } = data;
      const seq = ++acceptedBids;
      latest[seq % PLACES] = { auctionId, paddle: seq, amount, timestamp: Date.now() };
      const accepted = { auctionId, userId, amount, seq, paddle: seq, roundNumber: 1, duplicate: false, requestId };
      socket.send(JSON.stringify({ type: "bid_accepted", data: accepted }));
    },
  },
});

/** @param {string} auctionId */
function tick(auctionId) {
  const bids = latest.filter(Boolean);
  return JSON.stringify({
    type: "bid_update",
    data: {
      auctionId,
      version: acceptedBids,
      top: bids.map(({ paddle, amount }, index) => ({ rank: index + 1, paddle, amount })),
      activeBids: acceptedBids,
      acceptedBids,
      priceToWin: bids[0]?.amount,
      serverTime: Date.now(),
      placed: bids.map((data) => ({ type: "bid_placed", data })),
    },
  });
}

setInterval(() => {
  if (publishedBids === acceptedBids) return;
  publishedBids = acceptedBids;
  server.publish("ticks", tick(latest[acceptedBids % PLACES].auctionId));
}, TICK_MS);

console.log(`http://127.0.0.1:${server.port}`);
