"""Plays a single_bid auction through Python's `websockets`. `run` gives it the URL and the tokens."""

import contextlib
import json
import time
import urllib.request
from os import environ

from websockets.exceptions import ConnectionClosedError
from websockets.sync.client import connect

ROUND_MS = 5000
DEADLINE = time.monotonic() + 90


def post(path, body):
    headers = {"Authorization": f"Bearer {environ['ADMIN']}"}
    with urllib.request.urlopen(urllib.request.Request(environ["URL"] + path, json.dumps(body).encode(), headers)) as answer:
        return json.load(answer)


def open_socket(token):
    return connect(f"{environ['URL'].replace('http', 'ws')}/ws/auction?token={token}", max_queue=None, proxy=None)


class Bidder:
    def __init__(self, socket):
        self.socket, self.unclaimed = socket, []

    def send(self, kind, **data):
        """Sends it in fragments of ten characters."""
        text = json.dumps({"type": kind, "data": data}, ensure_ascii=False)
        self.socket.send(text[start : start + 10] for start in range(0, len(text), 10))

    def expect(self, kind, **fields):
        """The first unclaimed event of this type whose data has these fields."""
        while True:
            for event in self.unclaimed:
                if event["type"] == kind and fields.items() <= event["data"].items():
                    self.unclaimed.remove(event)
                    return event["data"]
            self.unclaimed.append(json.loads(self.socket.recv(DEADLINE - time.monotonic())))


def play(alice, bob):
    auction = post("/auctions", {"mode": "single_bid", "totalGifts": 1, "roundDurationMs": ROUND_MS})["id"]
    for paddle, (bidder, amount) in enumerate([(alice, 300), (bob, 500)], start=1):
        bidder.send("subscribe", auctionId=auction)
        bidder.expect("bid_update")
        for duplicate in (False, True):
            bidder.send("bid", auctionId=auction, amount=amount, requestId="🎁")
            bidder.expect("bid_accepted", paddle=paddle, requestId="🎁", duplicate=duplicate)
    alice.send("bid", auctionId=auction, amount=600)
    alice.expect("error", code="already_bid")
    alice.expect("bid_placed", paddle=2, amount=500)
    assert alice.socket.ping(b"still there?").wait(DEADLINE - time.monotonic())

    for bidder, status, spent in [(alice, "refunded", 0), (bob, "won", 500)]:
        bidder.expect("round_closed", winners=[{"paddle": 2, "amount": 500, "serial": 1}])
        bidder.expect("position_update", status=status)
        bidder.expect("wallet_update", available=1000 - spent, locked=0, spent=spent)
        bidder.expect("auction_finished", status="finished")


for user in ("python-alice", "python-bob"):
    post(f"/users/{user}/deposits", {"amount": 1000, "requestId": "funds"})
with open_socket(environ["ALICE"]) as first, open_socket(environ["BOB"]) as second:
    play(Bidder(first), Bidder(second))
    second.send(" " * (16 * 1024 + 1))
    with contextlib.suppress(ConnectionClosedError):
        Bidder(second).expect("nothing")
assert (first.close_code, second.close_code) == (1000, 1009)
print("websockets: played an auction")
