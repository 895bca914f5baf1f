"""The chart's `serve` runs, and is backed up and restored by the commands in docs/backups.md."""

import json
import os
import re
import shutil
import tempfile
import unittest
from pathlib import Path

from api import Api
from pod import LOOPBACK, Pod
from processes import free_port, output
from repository import BINARY, archive, pod_templates, render, rows, sections

# The public key in RFC 8037's examples.
KEYS = {"keys": [{"kty": "OKP", "crv": "Ed25519", "x": "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}]}

DOCUMENTED = (row[0].strip("`") for text in sections("metrics.md").values() for row in rows(text))
METRICS = {name for name in DOCUMENTED if not name.startswith(("outcry_redis_", "outcry_link_"))}


class Serve(unittest.TestCase):
    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.home / "outcry").symlink_to(BINARY)

    def test_the_bridge_passes_its_probes_while_neither_telegram_nor_outcry_answers(self):
        nobody = f"http://{LOOPBACK}:{free_port()}"
        template = pod_templates(render("telegram", {"telegram.botApiUrl": nobody}))["telegram"]
        bridge = Pod(template, self.home / "bridge", {"outcry": {"jwt-secret": "s" * 32, "bot-token": "1:token"}})
        bridge.environment["OUTCRY_URL"] = nobody
        with bridge.running():
            bridge.await_probes()
            bridge.terminate()

    def test_a_running_store_is_restored_on_another_volume(self):
        values, keys = archive()
        first = Pod(pod_templates(render("serve", values))["serve"], self.home / "first", keys)
        with first.running():
            first.await_probes()
            token = output(BINARY, "token", "--sub", "operator", "--role", "admin", **first.environment).strip()
            api = Api(first.url("http"), token)
            [auction] = api.create_auctions(1)
            deposit = "POST", "/users/ada/deposits", {"amount": 900, "requestId": "payment"}
            api.many([deposit])
            api.many([("POST", f"/auctions/{auction}/bids", {"userId": "ada", "amount": 400})])
            exported = set(re.findall(r"^# TYPE (\w+)", first.metrics(), re.M))
            # Its first sweep for overdue rounds may be yet to come.
            self.assertEqual(exported | {"outcry_round_overdue_seconds"}, METRICS)
            self.follow("Backing up", first)
            first.terminate()
        bucket = {name: value for name, value in first.environment.items() if name.startswith(("AWS_", "OUTCRY_ARCHIVE"))}
        self.assertIn("900 deposited", output(BINARY, "audit", **bucket))
        secret = (Path(first.environment["OUTCRY_DATA_DIR"]) / "jwt-secret").read_text().strip()
        shutil.rmtree(first.home)

        secrets = {"login-keys": {"jwks.json": json.dumps(KEYS)}, "token-secret": {"jwt-secret": secret}}
        second = Pod(pod_templates(render("restored"))["serve"], self.home / "second", secrets)
        self.follow("Restoring", second)
        with second.running():
            second.await_probes()
            api = Api(second.url("http"), token)
            self.assertTrue(api.many([deposit])[0]["duplicate"])
            self.assertTrue(api.get(f"/auctions/{auction}")["paused"])
            api.many([("POST", f"/auctions/{auction}/resume", {})])
            [raised] = api.many([("POST", f"/auctions/{auction}/bids", {"userId": "ada", "amount": 500})])
            self.assertEqual((raised["paddle"], raised["seq"]), (1, 2))
            wallet = api.get("/users/ada/wallet")
            self.assertEqual((wallet["available"], wallet["locked"]), (400, 500))
            second.terminate()

    def follow(self, heading, pod):
        """Runs the commands under a heading, on the pod's data directory."""
        commands = re.search(r"```sh\n(.*?)```", sections("backups.md")[heading], re.S)[1]
        places = {"DATA": pod.environment["OUTCRY_DATA_DIR"], "ARCHIVE": str(self.home / "archive")}
        output("bash", "-euc", commands, PATH=f"{self.home}:{os.environ['PATH']}", **places)
