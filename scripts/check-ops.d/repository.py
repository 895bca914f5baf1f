"""Reads what is being checked: the binary's help, the docs, the dashboards, the alerts and the rendered chart."""

import functools
import json
import os
import re
import secrets
from pathlib import Path

import yaml
from processes import output

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ["OUTCRY_BIN"]
MONITORING = ROOT / "dashboards"
CHART = ROOT / "helm" / "outcry"
SAMPLES = sorted(path.name.removesuffix("-values.yaml") for path in CHART.glob("ci/*-values.yaml"))
DASHBOARDS = {path.name: json.loads(path.read_text()) for path in MONITORING.glob("*.json")}
ALERTS = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"][0]["rules"]


def sections(page):
    """The text under each heading of a page of docs/, up to the next heading."""
    parts = re.split(r"^##+ (.*)\n", (ROOT / "docs" / page).read_text(), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2]))


def rows(text):
    """The cells of each table row that starts with code."""
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("| `")]


def commands():
    return [name for name in re.findall(r"^  ([a-z]+)  ", output(BINARY, "--help"), re.M) if name != "help"]


@functools.cache
def flags(command):
    """Each flag in a command's help, with its variable and its default, or None for either."""
    parts = re.split(r"^ {2,6}(?:-\w, )?(--[a-z-]+)", output(BINARY, command, "--help"), flags=re.M)
    patterns = r"\[env: (\w+)", r"\[default: ([^]]*)\]"
    found = {
        flag: tuple(next(iter(re.findall(pattern, " ".join(text.split()))), None) for pattern in patterns)
        for flag, text in zip(parts[1::2], parts[2::2])
    }
    del found["--help"]
    return found


def values_file(sample):
    return CHART / "ci" / f"{sample}-values.yaml"


def archive() -> tuple[dict[str, str], dict[str, dict[str, str]]]:
    """Values for a new archive on the S3 server of scripts/services, and the Secret that they name."""
    values = {
        "archive.url": f"s3://outcry/check-ops/{secrets.token_hex(6)}",
        "archive.endpoint": os.environ["OUTCRY_S3_ENDPOINT"],
        "secrets.archiveKeyId.name": "archive",
        "secrets.archiveKey.name": "archive",
    }
    return values, {"archive": {"access-key-id": "outcry", "secret-access-key": "outcry"}}


def render(sample, overrides=None, chart=CHART, release="drop"):
    """The objects of a sample. `overrides` maps dotted paths to values."""
    changes = (f"--set-json={path}={json.dumps(value)}" for path, value in (overrides or {}).items())
    text = output("helm", "template", release, chart, "--namespace=shop", "--values", values_file(sample), *changes)
    return [found for found in yaml.safe_load_all(text) if found]


def of_kind(objects, *kinds):
    return [found for found in objects if found["kind"] in kinds]


def pod_templates(objects):
    """By component: router, node, serve or telegram."""
    templates = (workload["spec"]["template"] for workload in of_kind(objects, "Deployment", "StatefulSet"))
    return {template["metadata"]["labels"]["app.kubernetes.io/component"]: template for template in templates}
