"""How long bids wait when a node of a cluster is killed, or hands its shards over."""

import itertools
import time

from api import CONNECTIONS, Api
from deployments import Deployment, metric
from harness import Bench, Figures
from processes import Failure, wait_for

AUCTIONS = 16
# Beyond this many, each bids in several auctions, which saves their deposits.
MOST_USERS = 125_000
FIRST_BID = 100

type Request = tuple[str, str, dict[str, object]]


def failover(live_bids: int, bench: Bench) -> Figures:
    """From kill -9 of a node until bids by many users on many auctions, and so on its shards too, all succeed."""
    with bench.cluster() as cluster:
        drop = _Drop(cluster, bench.size(live_bids))
        raises, started = drop.next_raises(), time.monotonic()
        cluster.nodes[0].kill()
        wait_for(
            "the failover", lambda: all(status == 200 for status, _ in drop.api.exchange(raises)), cluster.nodes[1]
        )
        seconds = time.monotonic() - started
        drop.check()
        return {"seconds": seconds}


def handover(live_bids: int, bench: Bench) -> Figures:
    """The slowest of such waves of bids, sent back to back from a node's SIGTERM until it has gone. None may fail."""
    with bench.cluster() as cluster:
        drop = _Drop(cluster, bench.size(live_bids))
        before = [drop.time_raises() for _ in range(10)]
        cluster.nodes[0].terminate()
        during = []
        while cluster.nodes[0].poll() is None:
            during.append(drop.time_raises())
        during.append(drop.time_raises())
        drop.check()
        return {"seconds": max(during), "secondsBefore": max(before)}


class _Drop:
    """Auctions with about so many live bids, on shards whose standbys have caught up."""

    def __init__(self, cluster: Deployment, live_bids: int) -> None:
        self.api: Api = cluster.api
        self.auctions: list[str] = self.api.create_auctions(AUCTIONS)
        self.users = [f"user-{number}" for number in range(min(max(live_bids, CONNECTIONS), MOST_USERS))]
        self.raised = 0
        each = max(1, live_bids // len(self.users))
        self.live_bids = each * len(self.users)
        self.api.batch("/deposits/batch", [{"userId": it, "amount": 10**6, "requestId": "fund"} for it in self.users])
        for index, auction in enumerate(self.auctions):
            bidders = itertools.chain(*(self.users[(index + step) % AUCTIONS :: AUCTIONS] for step in range(each)))
            self.api.batch(f"/auctions/{auction}/bids/batch", [{"userId": it, "amount": FIRST_BID} for it in bidders])
        shards = metric(cluster.metrics[0], "outcry_shards")
        wait_for("the standbys", lambda: sum(metric(it, "outcry_standbys") for it in cluster.metrics) == shards)

    def next_raises(self) -> list[Request]:
        self.raised += 1
        offer = {"amount": FIRST_BID + self.raised, "requestId": f"raise-{self.raised}"}
        return [
            ("POST", f"/auctions/{self.auctions[index % AUCTIONS]}/bids", {"userId": user, **offer})
            for index, user in enumerate(self.users[:CONNECTIONS])
        ]

    def time_raises(self) -> float:
        started = time.monotonic()
        self.api.many(self.next_raises())
        return time.monotonic() - started

    def check(self) -> None:
        kept = sum(self.api.get(f"/auctions/{auction}")["activeBids"] for auction in self.auctions)
        found = kept, int(self.api.get("/totals")["locked"])
        expected = self.live_bids, FIRST_BID * self.live_bids + CONNECTIONS * self.raised
        if found != expected:
            raise Failure(f"live bids and locked money are {found}, not {expected}")
