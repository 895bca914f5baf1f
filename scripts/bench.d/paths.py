"""Timings that the load generator does not take: the paths that no target names."""

import time
import uuid

from processes import Failure, cpu_seconds, output, wait_for

IDLE_SECONDS = 3


def others(bench, deployment, times):
    """Every other path, on one deployment, at `times` the usual size."""

    def size(usual):
        return bench.size(usual * times)

    def load(**flags):
        return bench.loadgen(deployment, allow_other_money=True, **flags)

    api, bids = deployment.api, size(100_000)
    return {
        "sequence": _sequence(api, size(10_000)),
        "ledger": _ledger(api, size(10_000)),
        "longIds": load(bids=bids, user_id_length=36, reads=True, cancel=True),
        "auctions": load(bids=bids, auctions=size(1000), cancel=True),
        "winners": load(bids=2 * bids, gifts=bids),
        "idle": _idle(deployment, size(1000)),
        "audit": _audit(bench, deployment),
    }


def _sequence(api, count):
    requests = [("POST", "/sequence", {"entity_type": "order", "uuid": str(uuid.uuid4())}) for _ in range(count)]
    started = time.monotonic()
    answers = api.many(requests)
    seconds = time.monotonic() - started
    _expect("distinct sequence numbers", len({answer["sequence_number"] for answer in answers}), count)
    return {"perSecond": count / seconds}


def _ledger(api, entries):
    api.batch(
        "/deposits/batch", [{"userId": "saver", "amount": 1, "requestId": str(number)} for number in range(entries)]
    )
    wait_for("the ledger was complete", lambda: api.get("/users/saver/ledger?limit=1")["complete"])
    started, read, cursor = time.monotonic(), 0, ""
    while cursor is not None:
        page = api.get(f"/users/saver/ledger?limit=1000{cursor}")
        read += len(page["data"])
        cursor = page["nextCursor"] and f"&cursor={page['nextCursor']}"
    _expect("ledger entries", read, entries)
    return {"perSecond": entries / (time.monotonic() - started)}


def _idle(deployment, auctions):
    deployment.api.create_auctions(auctions)
    time.sleep(1)
    pids = [process.pid for process in deployment.processes]
    before = cpu_seconds(pids)
    time.sleep(IDLE_SECONDS)
    return {"corePercent": 100 * (cpu_seconds(pids) - before) / IDLE_SECONDS}


def _audit(bench, deployment):
    for process in deployment.processes:
        process.terminate()
        wait_for("a server stopped", lambda: process.poll() is not None)
    started = time.monotonic()
    output(bench.server, "audit", *deployment.store)
    return {"seconds": time.monotonic() - started}


def _expect(what, found, expected):
    if found != expected:
        raise Failure(f"{what}: found {found}, expected {expected}")
