"""What is run for each row. One run gives the figures of as many lines of the tables as it can."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, cast

import baseline
import crowd
import events
import paths
import stages
import takeovers
import years
from deployments import Deployment
from harness import HEADLINE_BIDS, Bench, Figures

RATES = {"lone": 200, "10k": 10_000, "100k": 100_000, "250k": 250_000, "500k": 500_000, "750k": 750_000}
BOOKS = {"book-10k": 10_000, "book-100k": 100_000, "book-1m": 1_000_000}
# Bids wait while history is this far behind. What it lacks by then is still to be written, so the lag peaks higher.
HOLD_AT_LAG_MS = 2000


def _baseline(bids: int, connections: int, pipeline: int, bench: Bench) -> Figures:
    return cast("Figures", baseline.measure(bench.scratch, bench.size(bids), connections, pipeline))


def _headline(bench: Bench) -> Figures:
    return bench.against("baseline", bench.full_book(reads=True, neighbours=True))


def _sustained(bench: Bench) -> Figures:
    load = {"bids": bench.size(30_000_000), "users": bench.size(1_000_000), "history_lag_ms": HOLD_AT_LAG_MS}
    return bench.against("baseline", bench.fitted(bench.results.median("sustained", "seconds"), **load))


def _variant(bench: Bench, **flags: Any) -> Figures:
    flags = {name: bench.size(value) if type(value) is int else value for name, value in flags.items()}
    return bench.full_book(no_history=True, **flags)


def _one_at_a_time(via: str, bids: int, connections: int, bench: Bench) -> Figures:
    bids, base = bench.size(bids), bench.latest.get("baseline-single")
    seconds = bench.results.median(via, "seconds") or (bids / base["bidsPerSecond"] if base else None)
    report = bench.fitted(seconds, via=via, bids=bids, connections=bench.size(connections), no_history=True)
    return bench.against("baseline-single", report)


def _paced(rate: int, bench: Bench, seconds: int = 5, **flags: Any) -> Figures:
    return bench.paced(max(bench.size(rate), RATES["lone"]), seconds, **flags)


def _subscribers(stalled: int, bench: Bench) -> Figures:
    # Long enough for the kernel's buffers towards a stalled socket to fill.
    return _paced(100_000, bench, 10, subscribers=bench.size(10_000), stalled=round(stalled * bench.scale))


def _awards_at_full_rate(bench: Bench) -> Figures:
    return bench.loadgen(bids=bench.size(HEADLINE_BIDS), awards=bench.size(10_000), cancel=True, no_history=True)


def _awards_at_100k(bench: Bench) -> Figures:
    return _paced(100_000, bench, 10, awards=bench.size(10_000), cancel=True)


def _public_view(bench: Bench) -> Figures:
    return bench.loadgen(bids=bench.size(1_000_000), public_view=True, cancel=True, no_history=True)


def _book(bids: int, bench: Bench) -> Figures:
    return bench.loadgen(bids=bench.size(bids), reads=True, no_history=True)


def _restart(bench: Bench) -> Figures:
    return bench.loadgen(bids=bench.size(HEADLINE_BIDS), restart=True, cancel=True, no_history=True)


def _memory(bench: Bench) -> Figures:
    report = bench.loadgen(bids=bench.size(1_000_000), repeat=4)
    sizes = report["serverRssBytesAfterEach"]
    return report | {"growthBytesPerBid": (sizes[-1] - sizes[0]) / (len(sizes) - 1) / report["accepted"]}


def _cluster(bench: Bench) -> Figures:
    with bench.cluster() as cluster:
        return bench.loadgen(cluster, bids=bench.size(1_000_000), no_history=True)


def _cluster_sustained(bench: Bench) -> Figures:
    # Few users, so that their deposits are soon in history; and no deadline, since the rate may be anything.
    with bench.cluster() as cluster:
        bids, users = bench.size(2_000_000), bench.size(50_000)
        return bench.loadgen(cluster, bids=bids, users=users, history_lag_ms=HOLD_AT_LAG_MS, cancel=True)


def _paths(deploy: Callable[[Bench], AbstractContextManager[Deployment]], times: int, bench: Bench) -> Figures:
    with deploy(bench) as deployment:
        return cast("Figures", paths.others(bench, deployment, times))


GROUPS: dict[str, dict[str, Callable[[Bench], Figures]]] = {
    "throughput": {
        "baseline": partial(_baseline, 500_000, 50, 64),
        "headline": _headline,
        "archive": partial(_variant, server_archive=True),
        "sustained": _sustained,
        "auctions-40": partial(_variant, auctions=40),
        "first-to-reach": partial(_variant, ties="first_to_reach"),
        "equal": partial(_variant, amounts="equal"),
        "rising": partial(_variant, amounts="rising"),
        "raising": partial(_variant, users=100_000),
        "auctions": partial(_variant, auctions=1000),
        # Rising, with more gifts than bids in flight, so that every bid is accepted and pushes another out.
        "refund-outbid": partial(_variant, refund_outbid=True, amounts="rising", gifts=100_000),
        "batch": partial(_variant, via="batch"),
    },
    "single": {
        "baseline-single": partial(_baseline, 250_000, 500, 1),
        "sockets": partial(_one_at_a_time, "sockets", 750_000, 5000),
        "http": partial(_one_at_a_time, "http", 300_000, 500),
    },
    "crowd": {
        "relay-10k": partial(crowd.bidding_at_relay, 10_000),
        "crowd-10k": partial(crowd.beside_relay, "relay-10k", 10_000),
        "one-watcher": crowd.one_watcher,
        "relay-18k": partial(crowd.bidding_at_relay, 18_000),
        "crowd-18k": partial(crowd.beside_relay, "relay-18k", 18_000),
        "relay-ticks": crowd.ticks_at_relay,
        "ticks": crowd.ticks,
        "public": _public_view,
    },
    "history": {"awards": _awards_at_full_rate, "awards-100k": _awards_at_100k, "outbid": events.outbid},
    "stages": {"alone": stages.alone, "kernel": stages.kernel},
    "latency": {name: partial(_paced, rate) for name, rate in RATES.items()},
    "books": {name: partial(_book, bids) for name, bids in BOOKS.items()},
    "recovery": {"restart": _restart, "memory": _memory},
    "years": {"deposits": years.deposits, "drops": years.drops},
    "feed": {"subscribers": partial(_subscribers, 0), "stalled": partial(_subscribers, 1000)},
    "fairness": {"abuse": crowd.abuse},
    "paths": {"serve-paths": partial(_paths, Bench.serve, 1), "serve-paths-10x": partial(_paths, Bench.serve, 10)},
    "clustered": {
        "cluster": _cluster,
        "cluster-sustained": _cluster_sustained,
        "failover": partial(takeovers.failover, 100_000),
        "failover-2m": partial(takeovers.failover, 2_000_000),
        "handover": partial(takeovers.handover, 100_000),
        "handover-2m": partial(takeovers.handover, 2_000_000),
        "cluster-paths": partial(_paths, Bench.cluster, 1),
        "cluster-paths-10x": partial(_paths, Bench.cluster, 10),
    },
}
ALL = {name: experiment for group in GROUPS.values() for name, experiment in group.items()}
BASELINE_OF = {
    "headline": "baseline",
    "sustained": "baseline",
    "sockets": "baseline-single",
    "http": "baseline-single",
    "crowd-10k": "relay-10k",
    "one-watcher": "crowd-10k",
    "crowd-18k": "relay-18k",
    "ticks": "relay-ticks",
}


def select(words: Iterable[str]) -> list[str]:
    """The rows that these names of rows and groups stand for, with their baselines."""
    choices = {name: [name] for name in ALL} | {group: list(rows) for group, rows in GROUPS.items()}
    names = {name for word in words for name in choices[word]}
    while missing := {BASELINE_OF.get(name, name) for name in names} - names:
        names |= missing
    return [name for name in ALL if name in names]


def schedule(names: list[str], runs: int) -> list[tuple[str, int]]:
    """Each row once, then each again, so that drift hits all alike. The cluster is last, since its services stay up."""
    turns = [(name, run) for run in range(1, runs + 1) for name in names]
    return sorted(turns, key=lambda turn: turn[0] in GROUPS["clustered"])
