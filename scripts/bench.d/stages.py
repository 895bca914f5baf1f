"""What the parts cost with nothing else running: each stage of a bid, and bare sockets."""

import json
from typing import cast

from harness import HEADLINE_BIDS, Bench, Figures
from processes import output


def alone(bench: Bench) -> Figures:
    figures = _run(bench, "--bids", bench.size(HEADLINE_BIDS), "--scratch-dir", bench.scratch)
    costs = figures["stages"]
    costs |= {
        "reading": costs["framing"] + costs["json"] + costs["routing"],
        "shards": costs["wallet"] + costs["auction"],
        "all": sum(costs.values()),
    }
    return figures


def kernel(bench: Bench) -> Figures:
    return _run(bench, "--kernel")


def _run(bench: Bench, *flags: object) -> Figures:
    return cast("Figures", json.loads(output(bench.binary.with_name("outcry-stages"), *flags)))
