"""What is run for each row. One run gives the figures of as many lines of the tables as it can."""

import contextlib
import json
from functools import partial
from typing import Any

import baseline
import deployments
import paths
import stages
from processes import Failure, output

HEADLINE_BIDS = 10_000_000
RATES = {"lone": 200, "10k": 10_000, "100k": 100_000, "250k": 250_000, "500k": 500_000, "750k": 750_000}
BOOKS = {"book-10k": 10_000, "book-100k": 100_000, "book-1m": 1_000_000}


class Bench(contextlib.ExitStack):
    """What the experiments share. Leaving it stops the cluster's services."""

    def __init__(self, binary, scratch, scale, results):
        super().__init__()
        self.binary, self.scratch, self.scale, self.results = binary, scratch, scale, results
        self.baselines, self.services = {}, None

    def size(self, full):
        return max(1, round(full * self.scale))

    def loadgen(self, deployment=None, under=(), **flags):
        """The report of a run that verified. Without a deployment, it starts its own server. `under` wraps it."""
        settings = {}
        if deployment:
            flags |= {"url": deployment.url, "cpu_of": ",".join(f"{name}={pid}" for name, pid in deployment.pids)}
            settings = {"OUTCRY_JWT_SECRET": deployment.secret}
        words = (
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}") for name, value in flags.items()
        )
        command = [*under, self.binary, "loadgen", "--json", "--scratch-dir", self.scratch, *words]
        return json.loads(output(*command, **settings))

    def fitted(self, seconds, **flags):
        """A run whose bids should take about `seconds`, if known. That saves waiting for a cautious deadline."""
        if seconds:
            try:
                return self.loadgen(round_ms=round(1700 * seconds) + 4000, **flags)
            except Failure as failure:
                if "--round-ms" not in str(failure):
                    raise
                print("  missed the round; again with a longer one", flush=True)
        return self.loadgen(**flags)

    def full_book(self, **flags):
        return self.fitted(self.results.median("headline", "seconds"), bids=self.size(HEADLINE_BIDS), **flags)

    def cluster(self):
        self.services = self.services or self.enter_context(deployments.services(self.scratch))
        return deployments.cluster(self.binary, self.scratch, *self.services)

    def serve(self):
        return deployments.serve(self.binary, self.scratch)

    def against(self, name, report):
        """Adds the ratio to the baseline that ran just before."""
        base = self.baselines.get(name)
        return report | {"timesBaseline": base and report["bidsPerSecond"] / base}


def _baseline(name, bids, connections, pipeline, bench):
    figures = baseline.measure(bench.scratch, bench.size(bids), connections, pipeline)
    bench.baselines[name] = figures["bidsPerSecond"]
    return figures


def _headline(bench):
    return bench.against("baseline", bench.full_book(reads=True, neighbours=True))


def _variant(bench, **flags):
    flags = {name: bench.size(value) if type(value) is int else value for name, value in flags.items()}
    return bench.full_book(no_history=True, **flags)


def _profile(bench):
    samples = bench.scratch / "perf.data"
    report = bench.loadgen(under=stages.recorder(samples), bids=bench.size(HEADLINE_BIDS), cancel=True, no_history=True)
    return stages.in_the_server(samples, report["accepted"])


def _alone(bench):
    return stages.alone(bench.binary, bench.scratch, bench.size(HEADLINE_BIDS))


def _one_at_a_time(via, bids, connections, bench):
    bids, base = bench.size(bids), bench.baselines.get("baseline-single")
    seconds = bench.results.median(via, "seconds") or base and bids / base
    report = bench.fitted(seconds, via=via, bids=bids, connections=bench.size(connections), no_history=True)
    return bench.against("baseline-single", report)


def _paced(rate, bench, seconds=5, **flags):
    rate = max(bench.size(rate), RATES["lone"])
    return bench.loadgen(rate=rate, bids=rate * seconds, no_history=True, **flags) | {"offered": rate}


def _subscribers(stalled, bench):
    # Long enough for the kernel's buffers towards a stalled socket to fill.
    return _paced(100_000, bench, 10, subscribers=bench.size(10_000), stalled=round(stalled * bench.scale))


def _abuse(bench: Bench) -> dict[str, Any]:
    # Each bidder bids once a second, for longer than the server pauses a flood or waits for a head.
    bidders = bench.size(1000)
    load = {"via": "sockets", "connections": bidders, "rate": bidders, "bids": 30 * bidders}
    report = bench.loadgen(abuse=bench.size(1000), cancel=True, no_history=True, **load)
    abuse = report["abuse"]
    return report | {
        "percentOfAllowedP99": 100 * report["latencyMs"]["p99"] / (2 * abuse["quietLatencyMs"]["p99"] + 5),
        "growthBytes": abuse["peakRssBytes"] - abuse["quietRssBytes"],
    }


def _book(bids, bench):
    return bench.loadgen(bids=bench.size(bids), reads=True, no_history=True)


def _restart(bench):
    return bench.loadgen(bids=bench.size(HEADLINE_BIDS), restart=True, cancel=True, no_history=True)


def _memory(bench):
    report = bench.loadgen(bids=bench.size(1_000_000), repeat=4)
    sizes = report["serverRssBytesAfterEach"]
    return report | {"growthBytesPerBid": (sizes[-1] - sizes[0]) / (len(sizes) - 1) / report["accepted"]}


def _cluster(bench):
    with bench.cluster() as cluster:
        return bench.loadgen(cluster, bids=bench.size(1_000_000), no_history=True)


def _failover(bench):
    with bench.cluster() as cluster:
        return paths.failover(bench, cluster)


def _paths(deploy, times, bench):
    with deploy(bench) as deployment:
        return paths.others(bench, deployment, times)


GROUPS = {
    "throughput": {
        "baseline": partial(_baseline, "baseline", 500_000, 50, 64),
        "headline": _headline,
        "equal": partial(_variant, amounts="equal"),
        "rising": partial(_variant, amounts="rising"),
        "raising": partial(_variant, users=100_000),
        "auctions": partial(_variant, auctions=1000),
        # Rising, with more gifts than bids in flight, so that every bid is accepted and pushes another out.
        "refund-outbid": partial(_variant, refund_outbid=True, amounts="rising", gifts=100_000),
        "batch": partial(_variant, via="batch"),
    },
    "single": {
        "baseline-single": partial(_baseline, "baseline-single", 250_000, 500, 1),
        "sockets": partial(_one_at_a_time, "sockets", 750_000, 5000),
        "http": partial(_one_at_a_time, "http", 300_000, 500),
    },
    "stages": {"profile": _profile, "alone": _alone},
    "latency": {name: partial(_paced, rate) for name, rate in RATES.items()},
    "books": {name: partial(_book, bids) for name, bids in BOOKS.items()},
    "recovery": {"restart": _restart, "memory": _memory},
    "feed": {"subscribers": partial(_subscribers, 0), "stalled": partial(_subscribers, 1000)},
    "fairness": {"abuse": _abuse},
    "paths": {"serve-paths": partial(_paths, Bench.serve, 1), "serve-paths-10x": partial(_paths, Bench.serve, 10)},
    "clustered": {
        "cluster": _cluster,
        "failover": _failover,
        "cluster-paths": partial(_paths, Bench.cluster, 1),
        "cluster-paths-10x": partial(_paths, Bench.cluster, 10),
    },
}
ALL = {name: experiment for group in GROUPS.values() for name, experiment in group.items()}
BASELINE_OF = {"headline": "baseline", "sockets": "baseline-single", "http": "baseline-single"}


def select(words):
    """The rows that these names of rows and groups stand for, with their baselines."""
    choices = {name: [name] for name in ALL} | GROUPS
    names = {name for word in words for name in choices[word]}
    return [name for name in ALL if name in names or name in map(BASELINE_OF.get, names)]


def schedule(names, runs):
    """Each row once, then each again, so that drift hits all alike. The cluster is last, since its services stay up."""
    turns = [(name, run) for run in range(1, runs + 1) for name in names]
    return sorted(turns, key=lambda turn: turn[0] in GROUPS["clustered"])
