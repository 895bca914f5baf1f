"""Runs a rendered pod as a local process, doing the part of a kubelet that the chart relies on."""

import contextlib
import re
import socket
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

from processes import Failure, background, free_port, wait_for
from repository import BINARY

LOOPBACK = "127.0.0.1"


def get(url, timeout_seconds=30):
    with build_opener(ProxyHandler({})).open(url, timeout=timeout_seconds) as answer:
        return answer.read().decode()


class Pod:
    """Its ports become free ones on loopback, and its mounts become folders under `home`."""

    def __init__(self, template, home, secrets):
        self.spec, self.home, self.secrets = template["spec"], home, secrets
        [self.container] = self.spec["containers"]
        kinds = {"TCP": socket.SOCK_STREAM, "UDP": socket.SOCK_DGRAM}
        self.addresses = {port["name"]: f"{LOOPBACK}:{free_port(kinds[port['protocol']])}" for port in self.container["ports"]}
        self.mounts = {mount["mountPath"]: home / mount["name"] for mount in self.container.get("volumeMounts", [])}
        for folder in [home, *self.mounts.values()]:
            folder.mkdir(parents=True, exist_ok=True)
        for volume in self.spec.get("volumes", []):
            for source in volume.get("projected", {}).get("sources", []):
                for item in source["secret"]["items"]:
                    (home / volume["name"] / item["path"]).write_text(secrets[source["secret"]["name"]][item["key"]])
        self.environment = {}
        for variable in self.container["env"]:
            self.environment[variable["name"]] = self._localize(self._value(variable))

    @contextlib.contextmanager
    def running(self):
        with background(self.home / "log", BINARY, *self.container["args"], **self.environment) as self.process:
            yield self

    def url(self, port):
        return f"http://{self.addresses[port]}"

    def metrics(self):
        return get(self.url("metrics") + "/metrics")

    def passes(self, probe):
        request = self.container[probe]["httpGet"]
        try:
            get(self.url(request["port"]) + request["path"], self.container[probe]["timeoutSeconds"])
        except HTTPError as refusal:
            refusal.close()
            return False
        except OSError:
            return False
        return True

    def await_probes(self):
        for probe in "startupProbe", "readinessProbe", "livenessProbe":
            wait_for(f"the {probe} of {self.home.name}", lambda: self.passes(probe), self.process)

    def terminate(self):
        """Fails unless SIGTERM ends it cleanly within the pod's grace period."""
        self.process.terminate()
        if self.process.wait(self.spec["terminationGracePeriodSeconds"]) != 0:
            raise Failure(f"{self.home.name} ended with {self.process.returncode}: {self.process.log.read_text()[-1500:]}")

    def _value(self, variable):
        match variable:
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                return self.secrets[name][key]
            case {"valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}:
                return LOOPBACK
        return re.sub(r"\$\$|\$\((\w+)\)", lambda found: self.environment[found[1]] if found[1] else "$", variable["value"])

    def _localize(self, value):
        for port in self.container["ports"]:
            if value in (f"{host}:{port['containerPort']}" for host in ("0.0.0.0", LOOPBACK)):
                return self.addresses[port["name"]]
        if value.startswith("0.0.0.0:"):
            raise Failure(f"{value} is none of the container's ports")
        for path, folder in self.mounts.items():
            if value.startswith(f"{path}/"):
                return f"{folder}{value.removeprefix(path)}"
        if value.startswith("/"):
            raise Failure(f"{value} is on none of the container's volumes")
        return value
