"""The lines of BENCHMARKS.md: which figure each shows, and its target."""

import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import Figures
from results import Results, pick

# A format, and what the stored figure is divided by.
type Unit = tuple[str, float]
PER_SECOND, TIMES, PERCENT = ("{}/s", 1), ("{}×", 1), ("{}%", 1)
MS, SECONDS, MS_AS_SECONDS, MICROS = ("{} ms", 1), ("{} s", 1), ("{} s", 1000), ("{} µs", 1)
NANOS = ("{} ns", 1)
BYTES, KB, MB, GB = ("{} B", 1), ("{} KB", 1e3), ("{} MB", 1e6), ("{} GB", 1e9)


@dataclass
class Line:
    label: str
    row: str
    field: str
    unit: Unit
    # Targets, in the unit of the stored figure.
    at_least: float | None = None
    at_most: float | None = None
    share_of_headline: float | None = None


VARIANTS = {
    "auctions-40": "40 auctions",
    "first-to-reach": "`first_to_reach`",
    "equal": "all amounts equal",
    "rising": "always rising",
    "raising": "100,000 bidders raising",
    "auctions": "1,000 auctions",
    "refund-outbid": "`refundOutbid`",
    "batch": "HTTP batches",
}

TABLES = {
    "throughput": [
        Line("Redis baseline: 50 connections, pipelined by 64", "baseline", "bidsPerSecond", PER_SECOND),
        Line("its p99", "baseline", "latencyMs.p99", MS),
        Line("**Headline**: 10M bids, 10M bidders, one round", "headline", "bidsPerSecond", PER_SECOND),
        Line("against the baseline", "headline", "timesBaseline", TIMES, at_least=17),
        Line("its p99", "headline", "latencyMs.p99", MS),
        Line("server's CPU for a bid", "headline", "cpuMicrosPerBid.server", MICROS),
        Line("client's CPU for a bid", "headline", "cpuMicrosPerBid.client", MICROS),
        Line(
            "The same, with `--archive` on the same disk", "archive", "bidsPerSecond", PER_SECOND, share_of_headline=0.9
        ),
        *(
            Line(f"The same, {label}", row, "bidsPerSecond", PER_SECOND, share_of_headline=0.7)
            for row, label in VARIANTS.items()
        ),
        Line("**Sustained**: 30M bids, 1M bidders, history kept up", "sustained", "bidsPerSecond", PER_SECOND),
        Line("against the baseline", "sustained", "timesBaseline", TIMES, at_least=8),
        Line("history's longest lag", "sustained", "historyLagMs", MS_AS_SECONDS, at_most=5000),
        Line("Redis baseline: 500 connections, one bid at a time", "baseline-single", "bidsPerSecond", PER_SECOND),
        Line("its p99", "baseline-single", "latencyMs.p99", MS),
        Line("5,000 bidders' own sockets, one bid at a time", "sockets", "bidsPerSecond", PER_SECOND),
        Line("against that baseline", "sockets", "timesBaseline", TIMES, at_least=2),
        Line("Single HTTP bids, 500 connections", "http", "bidsPerSecond", PER_SECOND),
        Line("against that baseline", "http", "timesBaseline", TIMES, at_least=1.3),
    ],
    "crowd": [
        *(
            line
            for relay, crowd, bidders, p99, ticks in [
                ("relay-10k", "crowd-10k", "10,000", 20, 9),
                ("relay-18k", "crowd-18k", "18,000", 50, 5),
            ]
            for line in [
                Line(f"The relay, {bidders} bidders: answer p99", relay, "latencyMs.p99", MS),
                Line("p50", relay, "latencyMs.p50", MS),
                Line("ticks for each", relay, "ticksPerSecond", PER_SECOND),
                Line("its CPU for a bidder and second", relay, "cpuMicrosPerBid.server", MICROS),
                Line(f"**Outcry, {bidders} bidders**: verdict p99", crowd, "latencyMs.p99", MS, at_most=p99),
                Line("against the relay's", crowd, "percentOfRelayP99", PERCENT, at_most=50),
                Line("p50", crowd, "latencyMs.p50", MS),
                Line("ticks for each", crowd, "ticksPerSecond", PER_SECOND, at_least=ticks),
                Line("server's CPU for a bidder and second", crowd, "cpuMicrosPerBid.server", MICROS),
                Line("client's", crowd, "cpuMicrosPerBid.client", MICROS),
            ]
        ),
        Line("The relay's CPU for one tick to one socket", "relay-ticks", "cpuMicrosPerTick", MICROS),
        Line("Outcry's", "ticks", "cpuMicrosPerTick", MICROS),
        Line("against the relay's", "ticks", "percentOfRelay", PERCENT, at_most=100),
        Line("The shards' CPU for a bid, with 10,000 watchers", "crowd-10k", "cpuMicrosPerBid.shards", MICROS),
        Line("with one watcher", "one-watcher", "cpuMicrosPerBid.shards", MICROS),
        Line("the difference, for a watcher and second", "one-watcher", "shardMicrosPerWatcherSecond", MICROS),
        Line("The public view, on 128 connections", "public", "publicViewsPerSecond", PER_SECOND, at_least=100_000),
    ],
    "stages": [
        Line(label, "alone", field, NANOS)
        for label, field in [
            ("Client: writing the bid, reading the answer", "stages.client"),
            ("Sockets at both ends", "stages.sockets"),
            ("Router: reading a bid", "stages.reading"),
            ("framing", "stages.framing"),
            ("parsing JSON", "stages.json"),
            ("routing", "stages.routing"),
            ("Shards, with their page faults", "stages.shards"),
            ("the wallet's two steps", "stages.wallet"),
            ("the auction's step", "stages.auction"),
            ("Journal: writing and syncing", "stages.journal"),
            ("Router: the answer", "stages.answer"),
            ("All", "stages.all"),
        ]
    ],
    "kernel": [
        Line("Writing a tick to one of 9,000 sockets", "kernel", "tickMicros", MICROS),
        Line("by `io_uring`, 100 at a time", "kernel", "ringTickMicros", MICROS),
        Line("Round trips of a bid's size, on 5,000 sockets", "kernel", "bidsPerSecond", PER_SECOND),
        Line("Round trips of the public view's size, on 128", "kernel", "viewsPerSecond", PER_SECOND),
    ],
    "latency": [
        Line("A lone bid, p50", "lone", "latencyMs.p50", MS, at_most=1),
        Line("100,000 bids a second, p99", "100k", "latencyMs.p99", MS, at_most=5),
        Line("500,000 bids a second, p99", "500k", "latencyMs.p99", MS, at_most=15),
    ],
    "book": [
        Line("Deadline to `round_closed`, 1,000 winners", "headline", "closeMs", MS, at_most=10),
        Line("Refunding 10M losers", "headline", "refundMs", MS_AS_SECONDS, at_most=3000),
        Line("p99 on other auctions meanwhile", "headline", "neighbourLatencyMs.p99", MS, at_most=50),
        Line("Dashboard with exact rank, p99", "headline", "dashboardLatencyMs.p99", MS, at_most=2),
        Line("A deep leaderboard page, p99", "headline", "deepPageLatencyMs.p99", MS),
        Line("History complete, after the refunds", "headline", "historyMs", MS_AS_SECONDS, at_most=15_000),
        Line("From a close to all 10,000 awards in `/awards`, at full rate", "awards", "awardsMs", MS, at_most=1000),
        Line("at 100,000 bids a second", "awards-100k", "awardsMs", MS, at_most=1000),
        Line("From a bid to its `outbid` event, at 10,000/s: the longest", "outbid", "longestMs", MS, at_most=2000),
        Line("Server's peak memory", "headline", "serverPeakRssBytes", GB, at_most=1.8e9),
        Line("with the bidders spread over 1,000 auctions", "auctions", "serverPeakRssBytes", GB, at_most=1.8e9),
        Line("Growth from one finished auction of 1M to the next, for a bid", "memory", "growthBytesPerBid", BYTES),
        Line("Restart after kill -9, to ready", "restart", "restartMs", MS_AS_SECONDS, at_most=10_000),
        Line("Cancelling it then, until all is refunded", "restart", "refundMs", MS_AS_SECONDS),
    ],
    "feed": [
        line
        for row, who in [
            ("subscribers", "10,000 subscribers at 100,000 bids/s"),
            ("stalled", "The same, a tenth not reading"),
        ]
        for line in [
            Line(f"{who}: ticks for each reader", row, "ticksPerSecond", PER_SECOND, at_least=9),
            Line("tick to client, p99", row, "tickDelayMs.p99", MS, at_most=150),
            Line("bids meanwhile, p99", row, "latencyMs.p99", MS),
            Line("server's memory for an idle socket", row, "bytesPerIdleSocket", KB, at_most=8000),
        ]
    ],
    "abuse": [
        Line("1,000 honest bidders on their own sockets, p99", "abuse", "abuse.quietLatencyMs.p99", MS),
        Line("beside all the abuse at once", "abuse", "latencyMs.p99", MS),
        Line("as a share of twice the quiet value plus 5 ms", "abuse", "percentOfAllowedP99", PERCENT, at_most=100),
        Line("Server's memory before the abuse", "abuse", "abuse.quietRssBytes", MB),
        Line("the most that it grew by", "abuse", "growthBytes", MB, at_most=200e6),
    ],
    "years": [
        Line("Deposits to 100,000 wallets of a young store", "deposits", "youngPerSecond", PER_SECOND),
        Line("after 3.5 million", "deposits", "perSecond", PER_SECOND),
        Line("as a share", "deposits", "percentOfYoung", PERCENT, at_least=70),
        Line("Memory after 25 drops by the same 100,000 bidders", "drops", "bytesAfter25", MB),
        *(Line(f"after {count}", "drops", f"bytesAfter{count}", MB) for count in (50, 75, 100)),
        Line("A restart after 25 drops", "drops", "restartSecondsAfter25", SECONDS),
        *(Line(f"after {count}", "drops", f"restartSecondsAfter{count}", SECONDS) for count in (50, 75, 100)),
    ],
    "cluster": [
        Line(
            "A burst: a router, 2 nodes, Redis and Cassandra", "cluster", "bidsPerSecond", PER_SECOND, at_least=250_000
        ),
        *(
            Line(f"CPU for a bid in {label}", "cluster", f"cpuMicrosPerBid.{name}", MICROS)
            for name, label in [
                ("router", "the router"),
                ("node", "the nodes"),
                ("store", "Cassandra"),
                ("redis", "Redis"),
            ]
        ),
        Line("Sustained, with history kept up", "cluster-sustained", "bidsPerSecond", PER_SECOND, at_least=50_000),
        Line("history's longest lag", "cluster-sustained", "historyLagMs", MS_AS_SECONDS, at_most=5000),
        Line(
            "the store's CPU for a bid and its ledger entry",
            "cluster-sustained",
            "cpuMicrosPerBid.store",
            MICROS,
            at_most=10,
        ),
        Line("Failover after kill -9 of a node, at 100,000 live bids", "failover", "seconds", SECONDS, at_most=3),
        Line("at 2 million", "failover-2m", "seconds", SECONDS, at_most=3),
        Line("The longest wait in a handover, at 100,000 live bids", "handover", "seconds", SECONDS, at_most=0.5),
        Line("at 2 million", "handover-2m", "seconds", SECONDS, at_most=0.5),
        Line("and just before that handover", "handover-2m", "secondsBefore", SECONDS),
    ],
}

PATH_ROWS = {"serve-paths": "`serve`", "serve-paths-10x": "×10", "cluster-paths": "cluster", "cluster-paths-10x": "×10"}
PATHS = [
    ("100,000 deposits, in batches", "longIds.depositsPerSecond", PER_SECOND),
    ("10,000 sequence numbers, from a Python client", "sequence.perSecond", PER_SECOND),
    ("Reading a ledger of 10,000 entries", "ledger.perSecond", PER_SECOND),
    ("100,000 bids with 36-character user ids", "longIds.bidsPerSecond", PER_SECOND),
    ("a deep leaderboard page there, p99", "longIds.deepPageLatencyMs.p99", MS),
    ("cancelling it, until all is refunded", "longIds.refundMs", MS),
    ("100,000 bids on 1,000 live auctions", "auctions.bidsPerSecond", PER_SECOND),
    ("100,000 winners and as many losers: close", "winners.closeMs", MS),
    ("until all is settled", "winners.refundMs", MS),
    ("Idle with 1,000 live auctions: share of a core", "idle.corePercent", PERCENT),
    ("The audit of all the above", "audit.seconds", SECONDS),
]


PROFILED_ROWS = ["headline", "sustained", "100k", "sockets", "http", "crowd-10k", "crowd-18k"]
# By the first word of their names.
THREADS = {
    "Client": ["client/tokio"],
    "Router": ["server/tokio"],
    "Writing ticks": ["server/ticks"],
    "Shards": ["server/shards"],
    "Journals": ["server/journal"],
    "History": ["server/history", "server/ledgers", "server/fjall"],
}
ORDERED_SETS = {"book": "Outcry's book", "indexset": "`indexset::BTreeSet`", "std": "`std::collections::BTreeSet`"}


def rewrite(path: Path, results: Results) -> None:
    """Replaces what stands between each `<!-- bench:NAME -->` and `<!-- /bench -->`, and appends what is missing."""
    scaled = "" if results.scale == 1 else f" **A quick try: every size was multiplied by {results.scale}.**"
    versions = sorted(set(results.values("baseline", "version")))
    baselines = [f" The baseline is Redis {version}." for version in versions]
    baselines += [f" The relay runs on Bun {version}." for version in set(results.values("relay-10k", "version"))]
    parts = {"hardware": results.hardware + "".join(baselines) + scaled}
    parts |= {name: _table(lines, results) for name, lines in TABLES.items()}
    parts |= {"paths": _paths_table(results), "profile": _profile_table(results), "sets": _sets_table(results)}
    text = path.read_text() if path.exists() else "# Benchmarks\n"
    for name, part in parts.items():
        block = f"<!-- bench:{name} -->\n{part}\n<!-- /bench -->"
        text, found = re.subn(
            f"<!-- bench:{name} -->.*?<!-- /bench -->", block.replace("\\", r"\\"), text, flags=re.DOTALL
        )
        text += "" if found else f"\n{block}\n"
    path.write_text(text)


def summary(row: str, figures: Figures, results: Results) -> str:
    """One run's figures, for the terminal."""
    lines = [line for lines in TABLES.values() for line in lines if line.row == row]
    if row in PATH_ROWS:
        lines = [Line(label, row, field, unit) for label, field, unit in PATHS]
    lines = lines or [Line("bids", row, "bidsPerSecond", PER_SECOND), Line("p99", row, "latencyMs.p99", MS)]
    cells = ((line.label, *_judge(line, pick(figures, line.field), results)) for line in lines)
    return "\n".join("  {:<66}{:>14}  {:<26}{}".format(*cell).rstrip() for cell in cells)


def number(value: float) -> str:
    """Three significant digits, without an exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


def _show(value: float | None, unit: Unit) -> str:
    return "not measured" if value is None else unit[0].format(number(value / unit[1]))


def _judge(line: Line, value: float | None, results: Results) -> tuple[str, str, str]:
    """The figure, the target and the verdict."""
    least, target = line.at_least, ""
    if line.share_of_headline:
        headline = results.median("headline", "bidsPerSecond")
        least, target = (
            headline and headline * line.share_of_headline,
            f"≥ {line.share_of_headline:.0%} of the headline",
        )
    elif least or line.at_most:
        target = f"{'≥' if least else '≤'} {_show(least or line.at_most, line.unit)}"
    if value is None or not (least or line.at_most):
        return _show(value, line.unit), target, ""
    is_met = value >= least if least else value <= (line.at_most or 0)
    return _show(value, line.unit), target, "yes" if is_met else "**no**"


def _table(lines: list[Line], results: Results) -> str:
    def cells(line: Line) -> list[object]:
        verdict = _judge(line, results.median(line.row, line.field), results)
        return [_indent(line.label), *verdict, len(results.values(line.row, line.field)), f"`{line.row}`"]

    return _markdown(["benchmark", "median", "target", "met", "runs", "`--only`"], map(cells, lines))


def _paths_table(results: Results) -> str:
    lines: list[list[object]] = [
        [_indent(label), *(_show(results.median(row, field), unit) for row in PATH_ROWS)]
        for label, field, unit in PATHS
    ]
    lines.append(["Runs", *(len(results.rows.get(row, [])) for row in PATH_ROWS)])
    lines.append(["`--only`", *(f"`{row}`" for row in PATH_ROWS)])
    return _markdown(["at the usual size", *PATH_ROWS.values()], lines)


def _profile_table(results: Results) -> str:
    def micros(row: str, threads: list[str], mode: str) -> str:
        used = results.values(row, "threadMicrosPerBid")
        sums = [sum(run.get(f"{kind}/{mode}", 0) for kind in threads) for run in used]
        return f"{statistics.median(sums):.{1 if 'crowd' in row else 2}f}" if sums else "?"

    lines = [
        [label, *(f"{micros(row, threads, 'user')} + {micros(row, threads, 'kernel')}" for row in PROFILED_ROWS)]
        for label, threads in THREADS.items()
    ]
    return _markdown(["threads", *(f"`{row}`" for row in PROFILED_ROWS)], lines)


def _sets_table(results: Results) -> str:
    def cell(name: str, action: str) -> str:
        value = results.median("alone", f"books.{name}.{action}")
        return _show(value, NANOS) if value else ""

    actions = ["insert", "raise", "rank"]
    return _markdown(
        ["", *actions], [[label, *(cell(name, it) for it in actions)] for name, label in ORDERED_SETS.items()]
    )


def _indent(label: str) -> str:
    """A label in lower case belongs to the line above it."""
    return f"… {label}" if label[0].islower() else label


def _markdown(header: list[str], lines: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in [header, ["---"] * len(header), *lines])
