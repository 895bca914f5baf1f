"""An operator's backend in small: it logs users in, credits their payments, runs an auction and delivers the gifts.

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

ATTEMPTS = 8
# Longer than the 10 s within which Outcry answers.
TIMEOUT_SECONDS = 15
# After any of these, the same request may be sent again.
PASSING_STATUSES = {408, 429, 500, 502, 503, 504}


class Refused(Exception):
    """Outcry said no, and did nothing. `problem` has the `code` and the `detail`."""

    def __init__(self, problem):
        super().__init__(f"{problem['code']}: {problem['detail']}")
        self.problem = problem


class Client:
    """Calls Outcry as one user."""

    def __init__(self, url, secret, user, role=None):
        self.url, self.secret, self.user, self.role = url.rstrip("/"), secret, user, role

    def token(self):
        """What your log-in hands to the user's browser. In your own code, use a JWT library."""
        claims = {"sub": self.user, "exp": int(time.time()) + 900}
        if self.role:
            claims["outcry_role"] = self.role
        signed = b".".join(base64url(json.dumps(part).encode()) for part in ({"alg": "HS256"}, claims))
        return (signed + b"." + base64url(hmac.digest(self.secret.encode(), signed, "sha256"))).decode()

    def call(self, path, body=None):
        """A GET, or with a body a POST. The body's request id is what makes trying again safe."""
        data = None if body is None else json.dumps(body).encode()
        for attempt in range(ATTEMPTS):
            headers = {"Authorization": f"Bearer {self.token()}", "Content-Type": "application/json"}
            try:
                request = urllib.request.Request(self.url + path, data, headers)
                with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
                    return json.load(response)
            except urllib.error.HTTPError as error:
                if error.code not in PASSING_STATUSES:
                    raise Refused(json.load(error)) from None
                cause, least_pause = error, int(error.headers.get("Retry-After", 0))
            except (OSError, http.client.HTTPException) as error:
                cause, least_pause = error, 0
            time.sleep(max(least_pause, 0.1 * 2**attempt))
        raise TimeoutError(f"{path}: the outcome is unknown; send the same request again later") from cause


def base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def user_path(user, part):
    """The id goes in the query, since a proxy may rewrite a path that holds `..` or a slash into another user's."""
    return f"/users/-/{part}?" + urllib.parse.urlencode({"userId": user})


def open_shop() -> sqlite3.Connection:
    shop = sqlite3.connect("shop.sqlite")
    shop.execute("CREATE TABLE IF NOT EXISTS gifts (id TEXT PRIMARY KEY, collection TEXT, serial INTEGER, owner TEXT, held BOOLEAN)")
    shop.execute("CREATE INDEX IF NOT EXISTS serials ON gifts (collection, serial)")
    shop.execute("CREATE TABLE IF NOT EXISTS progress (id INTEGER PRIMARY KEY, cursor TEXT)")
    return shop


def record(shop: sqlite3.Connection, award: dict[str, object]) -> str | None:
    """Says what became of an award, or None if it is not new. After a restore, a serial may be awarded a second time."""
    if shop.execute("SELECT 1 FROM gifts WHERE id = :id", award).fetchone():
        return None
    is_taken = shop.execute("SELECT 1 FROM gifts WHERE collection = :collectionId AND serial = :serial", award).fetchone()
    outcome = "held for a person:" if is_taken else "delivered"
    row = award | {"held": bool(is_taken)}
    shop.execute("INSERT INTO gifts VALUES (:id, :collectionId, :serial, :userId, :held)", row)
    return outcome


def deliver(service, shop):
    """Delivers the awards that are new, and returns once Outcry has no more."""
    while True:
        kept = shop.execute("SELECT cursor FROM progress").fetchone()
        try:
            page = service.call(f"/awards?cursor={kept[0]}" if kept else "/awards")
        except Refused as refusal:
            if refusal.problem["code"] != "cursor_gone":
                raise
            # Outcry was restored from a backup that is older than the cursor.
            page = service.call("/awards")
        # The gifts and the cursor are committed together, so a crash neither loses nor repeats a gift.
        with shop:
            outcomes = [(record(shop, award), award) for award in page["data"]]
            shop.execute("REPLACE INTO progress VALUES (1, ?)", [page["nextCursor"]])
        for outcome, award in outcomes:
            if outcome:
                print(f"{outcome} #{award['serial']} to {award['userId']} for {award['amount']}")
        if not page["data"]:
            if page["complete"]:
                return
            time.sleep(0.5)


def main(url, secret):
    admin, service = Client(url, secret, "operator", "admin"), Client(url, secret, "backend", "service")

    # The request id is the payment's id at your payment provider.
    for user, payment in [("alice", "charge-1"), ("bob", "charge-2"), ("carol", "charge-3")]:
        service.call(user_path(user, "deposits"), {"amount": 1000, "requestId": payment})

    terms = {"name": "Brass Owl", "totalGifts": 2, "roundDurationMs": 5000, "requestId": "brass-owl-drop"}
    auction = "/auctions/" + admin.call("/auctions", terms)["id"]

    # Each browser does this for itself, with a new request id for each tap.
    for tap, (user, amount) in enumerate([("alice", 300), ("bob", 500), ("carol", 2000), ("carol", 400), ("alice", 600)]):
        try:
            accepted = Client(url, secret, user).call(f"{auction}/bids", {"amount": amount, "requestId": f"tap-{tap}"})
            print(f"{user} bid {amount} with paddle {accepted['paddle']}")
        except Refused as refusal:
            print(f"{user} could not bid {amount}: {refusal}")

    while service.call(auction)["status"] not in ("finished", "cancelled"):
        time.sleep(0.5)
    deliver(service, open_shop())


if __name__ == "__main__":
    if len(sys.argv) != 2 or "OUTCRY_JWT_SECRET" not in os.environ:
        sys.exit(__doc__)
    main(sys.argv[1], os.environ["OUTCRY_JWT_SECRET"])
