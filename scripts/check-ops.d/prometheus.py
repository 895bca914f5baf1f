"""Runs a real Prometheus on the repository's configuration, and asks it questions."""

import contextlib
import json
import math
import time
from urllib.parse import urlencode

import yaml
from pod import LOOPBACK, get
from processes import background, free_port, wait_for
from repository import MONITORING


class Prometheus:
    def __init__(self, address):
        self.address, self.started = address, time.time()

    def ask(self, path, **parameters):
        return json.loads(get(f"http://{self.address}/api/v1/{path}?{urlencode(parameters)}"))["data"]

    def numbers(self, query):
        """Every finite value that the query has had since the start."""
        series = self.ask("query_range", query=query, start=self.started, end=time.time(), step=1)["result"]
        return [float(value) for one in series for _, value in one["values"] if math.isfinite(float(value))]


@contextlib.contextmanager
def scraping(home, pods):
    """`pods` maps the hosts of prometheus.yaml to running pods. Every one has been scraped once this yields."""
    config = yaml.safe_load((MONITORING / "prometheus.yaml").read_text())
    config["global"] = {"scrape_interval": "2s", "evaluation_interval": "2s"}
    config["rule_files"] = [str(MONITORING / name) for name in config["rule_files"]]
    for group in config["scrape_configs"][0]["static_configs"]:
        group["targets"] = [pods[target.split(":")[0]].addresses["metrics"] for target in group["targets"]]
    (home / "prometheus.yaml").write_text(yaml.safe_dump(config))
    server = Prometheus(f"{LOOPBACK}:{free_port()}")
    flags = f"--config.file={home}/prometheus.yaml", f"--storage.tsdb.path={home}/series"
    with background(home / "prometheus.log", "prometheus", f"--web.listen-address={server.address}", *flags) as process:
        wait_for("Prometheus", lambda: "Server is ready" in process.log.read_text(), process)
        wait_for("a scrape of every pod", lambda: len(pods) in server.numbers("sum(up)"), process)
        yield server
