"""The chart's router and nodes run under load, while a real Prometheus scrapes them."""

import json
import os
import re
import secrets
import tempfile
import time
import unittest
from pathlib import Path

from pod import Pod
from processes import Failure, output, wait_for
from prometheus import scraping
from repository import ALERTS, BINARY, DASHBOARDS, ROOT, archive, pod_templates, render, rows

SHARDS = 4
# Light enough for a debug build on two busy cores, and long enough for several scrapes.
BIDS = 1200
LOAD = f"--bids={BIDS}", "--rate=200", "--round-ms=20000", "--auctions=4", "--subscribers=20", "--reads"
PANELS = [panel for dashboard in DASHBOARDS.values() for panel in dashboard["panels"]]


class Cluster(unittest.TestCase):
    """The tests share one cluster and run in the order of their names, so the one that stops nodes is last."""

    @classmethod
    def setUpClass(cls):
        if not {"OUTCRY_REDIS", "OUTCRY_SCYLLA", "OUTCRY_S3_ENDPOINT"} <= set(os.environ):
            raise Failure("this needs Redis, a CQL server and S3: export $(scripts/services up)")
        values = {
            "keyspace": f"check_ops_{secrets.token_hex(6)}",
            "shards": SHARDS,
            "redis.nodes": os.environ["OUTCRY_REDIS"].split(","),
            "scylla.nodes": os.environ["OUTCRY_SCYLLA"].split(","),
            "scylla.replicationFactor": int(os.environ.get("OUTCRY_REPLICATION_FACTOR", 3)),
        }
        archive_values, archive_keys = archive()
        templates = pod_templates(render("cluster", values | archive_values))
        home = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        keys = {"jwt-secret": secrets.token_hex(32), "cluster-secret": secrets.token_hex(32)}
        cls.pods = {}
        for name in "node-1", "node-2", "router":
            pod = Pod(templates[name.split("-")[0]], home / name, {"outcry": keys} | archive_keys)
            cls.pods[name] = cls.enterClassContext(pod.running())
        for pod in cls.pods.values():
            pod.await_probes()

        cls.prometheus = cls.enterClassContext(scraping(home, cls.pods))
        url = cls.pods["router"].url("http")
        report = output(BINARY, "loadgen", "--json", "--url", url, "--jwt-secret", keys["jwt-secret"], *LOAD)
        cls.report = json.loads(report)
        ended = time.time()
        wait_for("a scrape after the load", lambda: max(cls.prometheus.numbers("min(timestamp(up == 1))")) > ended)

    def test_1_the_metrics_tell_what_the_load_did(self):
        self.assertEqual((self.report["verified"], self.report["accepted"]), (True, BIDS))
        # A bid that was sent again, after a time-out on a busy machine, may have been answered as a duplicate.
        self.assertEqual(self.prometheus.numbers('sum(outcry_bids_total{outcome=~"accepted|duplicate"})')[-1], BIDS)
        self.assertGreaterEqual(max(self.prometheus.numbers("sum(outcry_websocket_connections)")), 20)
        self.assertGreaterEqual(max(self.prometheus.numbers("sum(outcry_active_bids)")), BIDS)
        self.assertGreaterEqual(max(self.prometheus.numbers("sum(outcry_money_locked)")), BIDS)
        for query in "sum(outcry_money_locked)", "sum(outcry_refunds_outstanding)", "sum(outcry_shard_outbox_messages)":
            wait_for(f"{query} to be 0", lambda: self.prometheus.numbers(query)[-1] == 0)

    def test_2_every_dashboard_query_returns_data(self):
        self.assertIn("outcry", self.prometheus.ask("label/job/values", **{"match[]": "outcry_shards"}))
        for panel in PANELS:
            with self.subTest(panel["title"]):
                self.assertTrue(panel["description"] and panel["fieldConfig"]["defaults"]["unit"])
                self.assertEqual(panel["datasource"]["uid"], "${datasource}")
                for target in panel["targets"]:
                    self.assertNotRegex(target["expr"], r"\[\d")
                    query = target["expr"].replace("$job", "outcry").replace("$__rate_interval", "30s")
                    self.assertTrue(self.prometheus.numbers(query), query)

    def test_3_every_alert_selects_series_that_exist(self):
        for rule in ALERTS:
            for selector in re.findall(r"[\w:]+{.*?}", rule["expr"]):
                self.assertTrue(self.prometheus.numbers(selector), selector)

    def test_4_the_docs_list_exactly_the_metrics_exported(self):
        exported = {}
        for name, pod in self.pods.items():
            text = pod.metrics()
            for metric, kind in re.findall(r"^# TYPE (\w+) (\w+)", text, re.M):
                samples = " ".join(re.findall(rf"^{metric}(?:_count)?{{(.*)}}", text, re.M))
                entry = exported.setdefault(metric, [kind, set(), set()])
                entry[1].update(re.findall(r'(\w+)="', samples))
                entry[2].add(name.split("-")[0])
        documented = {
            metric.strip("`"): [kind, set(re.findall(r"\w+", labels)), set(sources.split(", "))]
            for metric, kind, labels, sources, _ in rows((ROOT / "docs" / "metrics.md").read_text())
        }
        self.maxDiff = None
        self.assertEqual(documented, exported)

    def test_5_routers_stay_in_the_service_through_a_failover_and_alive_through_an_outage(self):
        router = self.pods["router"]
        survivor, victim = sorted([self.pods["node-1"], self.pods["node-2"]], key=shards_owned)
        victim.process.kill()
        killed = time.monotonic()
        wait_for("the failover", lambda: shards_owned(survivor) == SHARDS, survivor.process)
        router.await_probes()
        probe = router.container["readinessProbe"]
        self.assertLess(time.monotonic() - killed, probe["periodSeconds"] * (probe["failureThreshold"] - 1))

        survivor.terminate()
        stopped = time.time()
        for alert in "OutcryRouterCutOff", "OutcryProcessDown", "OutcryDown":
            query = f'max(timestamp(ALERTS{{alertname="{alert}"}})) > {stopped}'
            wait_for(f"{alert} to be pending", lambda: self.prometheus.numbers(query), router.process)
        self.assertFalse(router.passes("readinessProbe"))
        wait_for("the router's livenessProbe", lambda: router.passes("livenessProbe"), router.process)
        router.terminate()


def shards_owned(node):
    return len(re.findall(r"^outcry_shard_owned.* 1$", node.metrics(), re.M))
