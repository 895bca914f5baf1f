"""An operator's backend in small: it logs users in, credits payments, runs an auction, delivers gifts and sends news.

    OUTCRY_JWT_SECRET=$(cat data/jwt-secret) python3 examples/backend.py http://127.0.0.1:3000

It deposits play money, so give it a throw-away server. It keeps its own records in ./shop.sqlite.
Every request is safe to repeat: run it again, and nothing happens twice. It needs only Python's own library.
"""

import base64
import hmac
import http.client
import json
import os
import sqlite3
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable
from typing import Any

type Json = dict[str, Any]

ATTEMPTS = 8
# Longer than the 10 s within which Outcry answers.
TIMEOUT_SECONDS = 15
# After any of these, the same request may be sent again.
PASSING_STATUSES = {408, 429, 500, 502, 503, 504}


class Refused(Exception):
    """Outcry said no, and did nothing. `problem` has the `code` and the `detail`."""

    def __init__(self, problem: Json) -> None:
        super().__init__(f"{problem['code']}: {problem['detail']}")
        self.problem = problem


class Client:
    """Calls Outcry as one user."""

    def __init__(self, url: str, secret: str, user: str, role: str | None = None) -> None:
        self.url, self.secret, self.user, self.role = url.rstrip("/"), secret, user, role

    def token(self) -> str:
        """What your log-in hands to the user's browser. In your own code, use a JWT library."""
        claims = {"sub": self.user, "exp": int(time.time()) + 900}
        if self.role:
            claims["outcry_role"] = self.role
        signed = b".".join(base64url(json.dumps(part).encode()) for part in ({"alg": "HS256"}, claims))
        return (signed + b"." + base64url(hmac.digest(self.secret.encode(), signed, "sha256"))).decode()

    def call(self, path: str, body: Json | None = None) -> Json:
        """A GET, or with a body a POST. The body's request id is what makes trying again safe."""
        data = None if body is None else json.dumps(body).encode()
        cause: Exception
        for attempt in range(ATTEMPTS):
            headers = {"Authorization": f"Bearer {self.token()}", "Content-Type": "application/json"}
            try:
                request = urllib.request.Request(self.url + path, data, headers)
                with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
                    answer: Json = json.load(response)
                    return answer
            except urllib.error.HTTPError as error:
                if error.code not in PASSING_STATUSES:
                    raise Refused(json.load(error)) from None
                cause, least_pause = error, int(error.headers.get("Retry-After", 0))
            except (OSError, http.client.HTTPException) as error:
                cause, least_pause = error, 0
            time.sleep(max(least_pause, 0.1 * 2**attempt))
        raise TimeoutError(f"{path}: the outcome is unknown; send the same request again later") from cause


def base64url(data: bytes) -> bytes:
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def user_path(user: str, part: str) -> str:
    """The id goes in the query, since a proxy may rewrite a path that holds `..` or a slash into another user's."""
    return f"/users/-/{part}?" + urllib.parse.urlencode({"userId": user})


def open_shop() -> sqlite3.Connection:
    shop = sqlite3.connect("shop.sqlite")
    shop.executescript("""
        CREATE TABLE IF NOT EXISTS gifts (id TEXT PRIMARY KEY, collection TEXT, serial INT, owner TEXT, held BOOLEAN);
        CREATE INDEX IF NOT EXISTS serials ON gifts (collection, serial);
        CREATE TABLE IF NOT EXISTS revoked (id TEXT PRIMARY KEY);
        CREATE TABLE IF NOT EXISTS messages (id TEXT PRIMARY KEY, user TEXT, text TEXT);
        CREATE TABLE IF NOT EXISTS cursors (path TEXT PRIMARY KEY, cursor TEXT);
    """)
    return shop


def follow(
    service: Client, shop: sqlite3.Connection, path: str, take: Callable[[sqlite3.Connection, Json], str | None]
) -> None:
    """Gives `take` what is new in a list, and returns at its end. `take` says what it did, if anything."""
    while True:
        kept = shop.execute("SELECT cursor FROM cursors WHERE path = ?", [path]).fetchone()
        try:
            page = service.call(f"{path}&cursor={kept[0]}" if kept else path)
        except Refused as refusal:
            if refusal.problem["code"] != "cursor_gone":
                raise
            # Outcry was restored from a backup that is older than the cursor.
            page = service.call(path)
        # The effects and the cursor are committed together, so a crash neither loses nor repeats one.
        with shop:
            outcomes = [take(shop, item) for item in page["data"]]
            shop.execute("REPLACE INTO cursors VALUES (?, ?)", [path, page["nextCursor"]])
        for outcome in filter(None, outcomes):
            print(outcome)
        if not page["data"]:
            if page["complete"]:
                return
            time.sleep(0.5)


def deliver(service: Client, shop: sqlite3.Connection) -> None:
    follow(service, shop, "/awards?limit=1000", record)


def notify(service: Client, shop: sqlite3.Connection) -> None:
    follow(service, shop, "/events?types=outbid,award_revoked&wait=1", react)


def record(shop: sqlite3.Connection, award: Json) -> str | None:
    """After a restore, an award may come again, and a serial may be awarded a second time."""
    is_known = shop.execute("SELECT 1 FROM gifts WHERE id = :id UNION SELECT 1 FROM revoked WHERE id = :id", award)
    if is_known.fetchone() or award["revoked"]:
        return None
    earlier = shop.execute("SELECT 1 FROM gifts WHERE collection = :collectionId AND serial = :serial", award)
    owner, held = award.get("recipient", award["userId"]), earlier.fetchone() is not None
    row = award | {"owner": owner, "held": held}
    shop.execute("INSERT INTO gifts VALUES (:id, :collectionId, :serial, :owner, :held)", row)
    return f"{'held for a person:' if held else 'delivered'} #{award['serial']} to {owner} for {award['amount']}"


def react(shop: sqlite3.Connection, event: Json) -> str | None:
    """Queues a message for the event's user, and takes a revoked gift back."""
    if event["type"] == "outbid":
        text = f"your bid of {event['amount']} is no longer winning"
    else:
        # It is noted even if the gift is not here yet, since the two lists are read apart.
        shop.execute("INSERT OR IGNORE INTO revoked VALUES (:awardId)", event)
        shop.execute("UPDATE gifts SET owner = NULL WHERE id = :awardId", event)
        text = f"gift #{event['serial']} was taken back"
    queued = shop.execute("INSERT OR IGNORE INTO messages VALUES (?, ?, ?)", [event["id"], event["userId"], text])
    return f"told {event['userId']}: {text}" if queued.rowcount else None


def main(url: str, secret: str) -> None:
    admin, service = Client(url, secret, "operator", "admin"), Client(url, secret, "backend", "service")
    shop = open_shop()

    # The request id is the payment's id at your payment provider.
    for user, payment in [("alice", "charge-1"), ("bob", "charge-2"), ("carol", "charge-3")]:
        service.call(user_path(user, "deposits"), {"amount": 1000, "requestId": payment})

    terms = {"name": "Brass Owl", "totalGifts": 2, "roundDurationMs": 5000, "allowRecipient": True}
    auction = "/auctions/" + admin.call("/auctions", terms | {"requestId": "brass-owl-drop"})["id"]

    # Each browser does this for itself, with a new request id for each tap.
    taps: list[tuple[str, Json]] = [
        ("alice", {"amount": 300, "recipient": "dave", "note": "Happy birthday"}),
        ("bob", {"amount": 500}),
        ("carol", {"amount": 2000}),
        ("carol", {"amount": 400}),
        ("alice", {"amount": 600}),
    ]
    for tap, (user, bid) in enumerate(taps):
        try:
            accepted = Client(url, secret, user).call(f"{auction}/bids", bid | {"requestId": f"tap-{tap}"})
            print(f"{user} bid {bid['amount']} with paddle {accepted['paddle']}")
        except Refused as refusal:
            print(f"{user} could not bid {bid['amount']}: {refusal}")

    # A real backend follows both lists for ever, each in a job of its own.
    while service.call(auction)["status"] not in {"finished", "cancelled"}:
        notify(service, shop)
    deliver(service, shop)

    # Bob's bank takes his payment back. What he has spent of it is his debt, until the price of his gift returns.
    service.call(user_path("bob", "chargebacks"), {"amount": 1000, "requestId": "dispute-2", "reason": "stolen card"})
    while not (gifts := service.call(user_path("bob", "gifts")))["complete"]:
        time.sleep(0.5)
    for award in gifts["data"]:
        if award["userId"] == "bob":
            admin.call(f"/awards/{award['id']}/revoke", {"refund": True, "reason": "dispute-2"})
    notify(service, shop)


if __name__ == "__main__":
    if len(sys.argv) != 2 or "OUTCRY_JWT_SECRET" not in os.environ:
        sys.exit(__doc__)
    main(sys.argv[1], os.environ["OUTCRY_JWT_SECRET"])
