"""A small HTTP client that keeps many requests in flight, which `http.client` is too slow for."""

import contextlib
import json
import re
import socket
from urllib.parse import urlsplit

from processes import Failure

CONNECTIONS = 64
BATCH_ITEMS = 5000


class Api:
    def __init__(self, url, token):
        url = urlsplit(url)
        self.address = (url.hostname, url.port)
        self.headers = f"host: {url.netloc}\r\nauthorization: Bearer {token}\r\ncontent-type: application/json\r\n"

    def exchange(self, requests):
        """Sends each (method, path, body), a wave at a time, and returns each (status, body). Bytes go as they are."""
        answers = []
        with contextlib.ExitStack() as stack:
            sockets = [stack.enter_context(socket.create_connection(self.address, 60)) for _ in requests[:CONNECTIONS]]
            for first in range(0, len(requests), CONNECTIONS):
                wave = list(zip(sockets, requests[first : first + CONNECTIONS]))
                for connection, (method, path, body) in wave:
                    if not isinstance(body, bytes):
                        body = b"" if body is None else json.dumps(body).encode()
                    head = f"{method} {path} HTTP/1.1\r\n{self.headers}content-length: {len(body)}\r\n\r\n"
                    connection.sendall(head.encode() + body)
                answers += (_read(connection) for connection, _ in wave)
        return answers

    def many(self, requests):
        """The answers' bodies, which must all be successes."""
        answers = self.exchange(requests)
        for (method, path, _), (status, body) in zip(requests, answers):
            if status >= 300:
                raise Failure(f"{method} {path} answered {status}: {body[:300].decode(errors='replace')}")
        return [json.loads(body) for _, body in answers]

    def get(self, path):
        return self.many([("GET", path, None)])[0]

    def batch(self, path, items):
        for first in range(0, len(items), BATCH_ITEMS):
            [answer] = self.many([("POST", path, {"items": items[first : first + BATCH_ITEMS]})])
            if error := next((result["error"] for result in answer["results"] if "error" in result), None):
                raise Failure(f"an item of {path} was refused: {error}")

    def create_auctions(self, count):
        settings = {"totalGifts": 10, "totalRounds": 1, "roundDurationMs": 3_600_000}
        return [auction["id"] for auction in self.many([("POST", "/auctions", settings)] * count)]


def _read(connection):
    def more():
        if not (received := connection.recv(1 << 16)):
            raise Failure("the server closed a connection")
        return received

    received = more()
    while b"\r\n\r\n" not in received:
        received += more()
    head, body = received.split(b"\r\n\r\n", 1)
    length = int(re.search(rb"content-length: *(\d+)", head, re.I)[1])
    while len(body) < length:
        body += more()
    return int(head.split()[1]), body
