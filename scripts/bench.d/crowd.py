"""People who each hold a socket: beside the relay, beside one watcher, and beside abusers."""

from typing import Any

import relay
from harness import Bench, Figures

SECONDS = 20
# Enough for ten bids in every tick, and too few to weigh beside the ticks' own cost.
TICKING_RATE = 200


def bidding(bidders: int, bench: Bench, **flags: Any) -> Figures:
    """Each is subscribed, and bids once a second."""
    return bench.paced(bench.size(bidders), SECONDS, via="crowd", users=bench.size(bidders), **flags)


def bidding_at_relay(bidders: int, bench: Bench) -> Figures:
    with relay.running(bench.scratch) as target:
        return bidding(bidders, bench, target=target, relay=True) | {"version": relay.VERSION}


def beside_relay(relay_row: str, bidders: int, bench: Bench) -> Figures:
    report, base = bidding(bidders, bench), bench.latest.get(relay_row)
    return report | {"percentOfRelayP99": base and 100 * report["latencyMs"]["p99"] / base["latencyMs"]["p99"]}


def one_watcher(bench: Bench) -> Figures:
    """The bids of `crowd-10k` from bidders who do not watch, so the difference in the shards' CPU is the watchers'."""
    bidders, crowd = bench.size(10_000), bench.latest.get("crowd-10k")
    report = bench.paced(bidders, SECONDS, via="sockets", users=bidders, subscribers=1)
    # Each watcher bids once a second, so the cost for a bid is also that for a watcher and second.
    added = crowd and crowd["cpuMicrosPerBid"]["shards"] - report["cpuMicrosPerBid"]["shards"]
    return report | {"shardMicrosPerWatcherSecond": added}


def ticks_at_relay(bench: Bench) -> Figures:
    with relay.running(bench.scratch) as target:
        return _ticks(bench, target=target, relay=True)


def ticks(bench: Bench) -> Figures:
    report, base = _ticks(bench), bench.latest.get("relay-ticks")
    return report | {"percentOfRelay": base and 100 * report["cpuMicrosPerTick"] / base["cpuMicrosPerTick"]}


def abuse(bench: Bench) -> Figures:
    # For longer than the server pauses a flood, or waits for a head.
    bidders = bench.size(1000)
    report = bench.paced(bidders, 30, via="sockets", users=bidders, abuse=bench.size(1000), cancel=True)
    quiet = report["abuse"]
    return report | {
        "percentOfAllowedP99": 100 * report["latencyMs"]["p99"] / (2 * quiet["quietLatencyMs"]["p99"] + 5),
        "growthBytes": quiet["peakRssBytes"] - quiet["quietRssBytes"],
    }


def _ticks(bench: Bench, **flags: Any) -> Figures:
    """All of the server's CPU, over the ticks that were read."""
    subscribers = bench.size(10_000)
    report = bench.paced(TICKING_RATE, 10, subscribers=subscribers, **flags)
    read = subscribers * report["ticksPerSecond"] * report["seconds"]
    return report | {"cpuMicrosPerTick": report["cpuMicrosPerBid"]["server"] * report["accepted"] / read}
