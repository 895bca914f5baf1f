"""What the experiments share: the binaries, sizes, earlier figures, and ways to run a load."""

import contextlib
import json
from pathlib import Path
from typing import Any, cast

import deployments
from processes import Failure, output
from results import Results

HEADLINE_BIDS = 10_000_000
WARM_UP_BIDS = 1_500_000

type Figures = dict[str, Any]


class Bench(contextlib.ExitStack):
    """The load comes from `binary`, and is served by `server`. Leaving it stops the cluster's services."""

    def __init__(self, binary: Path, server: Path, scratch: Path, scale: float, results: Results) -> None:
        super().__init__()
        self.binary, self.server, self.scratch, self.scale, self.results = binary, server, scratch, scale, results
        # The figures of each row's last run by this process, for the rows that are compared with it.
        self.latest: dict[str, Figures | None] = {}
        self.services: tuple[dict[str, str], list[tuple[str, int]]] | None = None

    def size(self, full: int) -> int:
        return max(1, round(full * self.scale))

    def loadgen(self, target: deployments.Target | None = None, **flags: Any) -> Figures:
        """The report of a run that verified. Without a target, it starts its own server."""
        if target:
            flags |= {"url": target.url, "cpu_of": ",".join(f"{name}={pid}" for name, pid in target.pids)}
        else:
            flags |= {"server_binary": self.server}
        settings = {"OUTCRY_JWT_SECRET": target.secret} if target else {}
        words = (
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}") for name, value in flags.items()
        )
        command = [self.binary, "loadgen", "--json", "--scratch-dir", self.scratch, *words]
        return cast("Figures", json.loads(output(*command, **settings)))

    def fitted(self, seconds: float | None, **flags: Any) -> Figures:
        """A run whose bids should take about `seconds`, if known. That saves waiting for a cautious deadline."""
        if seconds:
            try:
                return self.loadgen(round_ms=round(1700 * seconds) + 4000, **flags)
            except Failure as failure:
                if "--round-ms" not in str(failure):
                    raise
                print("  missed the round; again with a longer one", flush=True)
        return self.loadgen(**flags)

    def full_book(self, **flags: Any) -> Figures:
        return self.fitted(self.results.median("headline", "seconds"), bids=self.size(HEADLINE_BIDS), **flags)

    def paced(self, rate: int, seconds: int, **flags: Any) -> Figures:
        return self.loadgen(rate=rate, bids=rate * seconds, no_history=True, **flags) | {"offered": rate}

    def cluster(self) -> contextlib.AbstractContextManager[deployments.Deployment]:
        if not self.services:
            self.services = self.enter_context(deployments.services(self.scratch))
            # Java compiles Cassandra's paths under this load, which is not timed.
            with deployments.cluster(self.server, self.scratch, *self.services) as cluster:
                self.loadgen(cluster, bids=self.size(WARM_UP_BIDS), users=self.size(50_000), cancel=True)
        return deployments.cluster(self.server, self.scratch, *self.services)

    def serve(self) -> contextlib.AbstractContextManager[deployments.Deployment]:
        return deployments.serve(self.server, self.scratch)

    def against(self, name: str, report: Figures) -> Figures:
        """Adds the ratio to the baseline that ran before."""
        base = self.latest.get(name)
        return report | {"timesBaseline": base and report["bidsPerSecond"] / base["bidsPerSecond"]}
