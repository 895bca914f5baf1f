"""A bid's CPU time by stage, in nanoseconds: from a profile of the headline, and with each stage run alone."""

import collections
import json
import re

from processes import Failure, output

SAMPLES_PER_SECOND = 2000
SAMPLE = re.compile(r"\s*(?P<thread>.+?)\s+(?P<pid>\d+)\s+(?P<time>[\d.]+):\s+(?P<address>[0-9a-f]+) (?P<symbol>.*)")
# The client is in these only while it bids.
BIDDING = re.compile(r"bidding::codec|BidLog::accept")
# The router's threads read bids and write answers; these symbols are the writing.
ANSWERING = re.compile(r"write_verdict|write_string|hex.*encode|itoa|answer|Delivery|memmove")


def recorder(samples):
    """The words to put before a command to profile it and its children."""
    return ["perf", "record", "--quiet", "--freq", SAMPLES_PER_SECOND, "--output", samples, "--"]


def in_the_server(samples, bids):
    text = output("perf", "script", "--input", samples, "--fields", "comm,pid,time,ip,sym")
    found = [sample for line in text.splitlines() if (sample := SAMPLE.match(line))]
    bidding = [sample for sample in found if BIDDING.search(sample["symbol"])]
    if not bidding:
        raise Failure("the profile shows no bidding: does the binary have its symbols?")
    start, end, client = float(bidding[0]["time"]), float(bidding[-1]["time"]), bidding[0]["pid"]
    counts = collections.Counter()
    for sample in found:
        if start <= float(sample["time"]) <= end:
            counts.update(["all", *_stages(sample, client)])
    return {stage: count * 1e9 / SAMPLES_PER_SECOND / bids for stage, count in counts.items()}


def alone(binary, scratch, bids):
    figures = json.loads(output(binary.with_name("outcry-stages"), "--bids", bids, "--scratch-dir", scratch))
    costs = figures["stages"]
    costs |= {
        "reading": costs["framing"] + costs["json"] + costs["routing"],
        "shards": costs["wallet"] + costs["auction"],
        "all": sum(costs.values()),
    }
    return figures


def _stages(sample, client):
    """The stage of a sample, and the part of that stage if it has a line of its own."""
    in_kernel, thread, symbol = sample["address"].startswith("ffff"), sample["thread"], sample["symbol"]
    if sample["pid"] == client:
        return ["sockets" if in_kernel else "client"]
    if thread.startswith("shards"):
        return ["shards", *(["shardKernel"] if in_kernel else ["book"] if "book::" in symbol else [])]
    if thread.startswith("journal"):
        return ["journal"]
    if thread.startswith("tokio"):
        return ["sockets" if in_kernel else "answer" if ANSWERING.search(symbol) else "reading"]
    return []
