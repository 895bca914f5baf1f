"""What a long life costs: deposits once older ones have left memory, and drop after drop by the same bidders."""

import contextlib
import itertools
import json
import tempfile
import time
from collections.abc import Iterable

import deployments
from api import BATCH_ITEMS, CONNECTIONS
from deployments import Deployment, metric
from harness import Bench, Figures
from processes import Failure, wait_for

BIDDERS = 100_000
BATCHES_IN_FLIGHT = 8
# Deposits to every bidder: so many are timed, and then again once so many more have pushed the first out of memory.
TIMED_ROUNDS, ROUNDS_BETWEEN = 4, 30
# Before each drop, the bidders of one of the turns pay in.
DROPS, DROPS_IN_A_SESSION, PAYING_TURNS = 100, 25, 4
# The allocator hands freed memory back within this.
SETTLE_SECONDS = 1.5
FAKETIME = {"LD_PRELOAD": "/usr/$LIB/faketime/libfaketimeMT.so.1", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}


def deposits(bench: Bench) -> Figures:
    """Deposits to wallets that exist, while a young store holds every id, and once history holds most."""
    users, numbers = _users(bench), itertools.count()
    with bench.serve() as server:

        def rate(rounds: int) -> float:
            bodies = [body for number in itertools.islice(numbers, rounds) for body in _deposits(users, number)]
            started = time.monotonic()
            _post(server, "/deposits/batch", bodies)
            seconds = time.monotonic() - started
            _await_history(server, users)
            return rounds * len(users) / seconds

        rate(1)
        young = rate(TIMED_ROUNDS)
        for _ in range(ROUNDS_BETWEEN // 3):
            rate(3)
        before = metric(server.metrics[0], "outcry_payments_looked_up_total")
        old = rate(TIMED_ROUNDS)
        looked_up = metric(server.metrics[0], "outcry_payments_looked_up_total") - before
        _check_money(server, len(users) * next(numbers))
        return {"youngPerSecond": young, "perSecond": old, "percentOfYoung": 100 * old / young, "lookedUp": looked_up}


def drops(bench: Bench) -> Figures:
    """The clock skips two hours after each session, so that its bids' ids expire. Then a restart is timed."""
    users, figures = _users(bench), dict[str, float]()
    bids = _batches(users, amount=1, requestId="bid")
    with tempfile.TemporaryDirectory(dir=bench.scratch) as home:

        def serve(done: int) -> contextlib.AbstractContextManager[Deployment]:
            return deployments.serve_in(bench.server, home, FAKETIME=f"+{2 * done // DROPS_IN_A_SESSION}h", **FAKETIME)

        with serve(0) as server:
            _post(server, "/deposits/batch", _deposits(users, DROPS))
        for first in range(0, DROPS, DROPS_IN_A_SESSION):
            done = first + DROPS_IN_A_SESSION
            with serve(first) as server:
                for number in range(first, done):
                    _post(server, "/deposits/batch", _deposits(users[number % PAYING_TURNS :: PAYING_TURNS], number))
                    _drop(server, bids)
                _await_history(server, users)
            with serve(done) as server:
                time.sleep(SETTLE_SECONDS)
                figures[f"bytesAfter{done}"] = metric(server.metrics[0], "process_resident_memory_bytes")
                _check_money(
                    server, len(users) + sum(len(users[it % PAYING_TURNS :: PAYING_TURNS]) for it in range(done))
                )
            started = time.monotonic()
            with serve(done):
                figures[f"restartSecondsAfter{done}"] = time.monotonic() - started
    return figures


def _drop(server: Deployment, bids: list[bytes]) -> None:
    [auction] = server.api.create_auctions(1)
    _post(server, f"/auctions/{auction}/bids/batch", bids)
    server.api.many([("POST", f"/auctions/{auction}/cancel", {})])
    wait_for("the refunds", lambda: server.api.get(f"/auctions/{auction}")["status"] == "cancelled")


def _users(bench: Bench) -> list[str]:
    return [str(1_000_000_000 + number) for number in range(bench.size(BIDDERS))]


def _deposits(users: list[str], number: int) -> list[bytes]:
    return _batches(users, amount=1, requestId=f"payment-{number}")


def _batches(users: Iterable[str], **fields: object) -> list[bytes]:
    """Joined by hand, since `json` would be slower than the server."""
    start, end = '{"userId":"', '",' + json.dumps(fields)[1:]
    joined = (f"{end},{start}".join(some) for some in itertools.batched(users, BATCH_ITEMS, strict=False))
    return [f'{{"items":[{start}{items}{end}]}}'.encode() for items in joined]


def _post(server: Deployment, path: str, bodies: list[bytes]) -> None:
    for some in itertools.batched(bodies, BATCHES_IN_FLIGHT, strict=False):
        for status, answer in server.api.exchange([("POST", path, body) for body in some]):
            if status != 200 or b'"error"' in answer:
                raise Failure(f"{path} answered {status}: {answer[answer.find(b'error') :][:300]!r}")


def _await_history(server: Deployment, users: list[str]) -> None:
    """The last users' entries are the latest, and among so many are some of each shard."""
    reads = [("GET", f"/users/{user}/ledger?order=newest&limit=1", None) for user in users[-CONNECTIONS:]]
    wait_for("history", lambda: all(page["complete"] for page in server.api.many(reads)))


def _check_money(server: Deployment, expected: int) -> None:
    if (found := int(server.api.get("/totals")["available"])) != expected:
        raise Failure(f"{found} is available, not {expected}")
