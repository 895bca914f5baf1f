"""Each alert can be silent, can fire, and has its entry in the runbook."""

import unittest

import yaml
from processes import output
from repository import ALERTS, MONITORING, sections

NAMES = {rule["alert"] for rule in ALERTS}


class Alerts(unittest.TestCase):
    def test_promtool_accepts_the_configuration(self):
        output("promtool", "check", "config", MONITORING / "prometheus.yaml")

    def test_promtool_shows_each_silent_and_firing(self):
        path = MONITORING / "alerts.test.yaml"
        output("promtool", "test", "rules", path)
        cases = [case for test in yaml.safe_load(path.read_text())["tests"] for case in test["alert_rule_test"]]
        self.assertEqual({case["alertname"] for case in cases if not case["exp_alerts"]}, NAMES)
        self.assertEqual({case["alertname"] for case in cases if case["exp_alerts"]}, NAMES)

    def test_each_has_an_entry_in_the_runbook(self):
        self.assertEqual({heading for heading in sections("runbook.md") if heading.startswith("Outcry")}, NAMES)
