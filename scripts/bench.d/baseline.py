"""The baseline: a bid as one Lua script on a Redis that syncs every write."""

import csv
import os
import re
import shutil
import tempfile
from pathlib import Path

from processes import Failure, background, free_port, output, wait_for

PREFIX = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "outcry" / "redis"
FUND = """for user = 0, ARGV[1] - 1 do
  redis.call('HSET', string.format('wallet:%012d', user), 'available', '1000000000000')
end"""


def measure(scratch, bids, connections, pipeline):
    tools, port = _install(), free_port()
    address = ["-h", "127.0.0.1", "-p", port]
    # Snapshots and rewrites of the log are off: they would only slow the baseline.
    settings = ["--appendonly", "yes", "--appendfsync", "always", "--save", "", "--auto-aof-rewrite-percentage", 0]

    def ask(*command):
        return output(tools / "redis-cli", *address, "-e", *command).strip()

    with (
        tempfile.TemporaryDirectory(dir=scratch) as home,
        background(
            f"{home}/log", tools / "redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", home, *settings
        ) as redis,
    ):
        wait_for("Redis was ready", lambda: "Ready to accept connections" in redis.log.read_text(), redis)
        ask("EVAL", FUND, 0, bids)
        script = ask("SCRIPT", "LOAD", Path(__file__).with_name("bid.lua").read_text())
        load = ["-n", bids, "-r", bids, "-c", connections, "-P", pipeline, "--csv"]
        bid = ["EVALSHA", script, 3, "wallet:__rand_int__", "book", "ledger", "__rand_int__"]
        [figures] = csv.DictReader(output(tools / "redis-benchmark", *address, *load, *bid).splitlines())
        if (accepted := int(ask("XLEN", "ledger"))) < bids:
            raise Failure(f"the baseline accepted only {accepted} of {bids} bids")
        return {
            "accepted": accepted,
            "bidsPerSecond": float(figures["rps"]),
            "latencyMs": {"p99": float(figures["p99_latency_ms"])},
            "version": re.search(r"redis_version:(\S+)", ask("INFO", "server"))[1],
        }


def _install():
    if not (PREFIX / "bin" / "redis-server").exists():
        if not shutil.which("micromamba"):
            raise Failure(f"the baseline needs Redis 8 in {PREFIX}/bin: install micromamba to have it fetched")
        channel = ["--override-channels", "--channel", "conda-forge"]
        output("micromamba", "create", "--quiet", "--yes", "--prefix", PREFIX, *channel, "redis-server=8")
    return PREFIX / "bin"
