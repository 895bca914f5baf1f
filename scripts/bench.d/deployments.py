"""A `serve` or a cluster that lasts for a `with` block, for benchmarks that need more than one load on it."""

import contextlib
import re
import secrets
import socket
import tempfile
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path

from api import Api
from processes import background, free_port, output, wait_for

SERVICES = Path(__file__).resolve().parent.parent / "services"
ANY_PORT = "127.0.0.1:0"
# As it is run in earnest. Tests do without the optimising compiler, and with a small heap.
CQL_JAVA = "-XX:TieredStopAtLevel=4 -Xms4g -Xmx4g"


@dataclass
class Target:
    """What a load is sent to."""

    url: str
    secret: str
    # Name and process id, for CPU accounts.
    pids: list[tuple[str, int]]


@dataclass
class Deployment(Target):
    api: Api
    # The flags that show `outcry audit` the store.
    store: list
    # What to end before an audit.
    processes: list
    nodes: list = field(default_factory=list)
    # Where each node, or `serve`, has its metrics.
    metrics: list[str] = field(default_factory=list)


@contextlib.contextmanager
def serve(binary, scratch):
    with tempfile.TemporaryDirectory(dir=scratch) as home, serve_in(binary, home) as deployment:
        yield deployment


@contextlib.contextmanager
def serve_in(binary, home, **settings):
    """On the store that is there, if there is one."""
    secret, store, metrics = secrets.token_hex(32), ["--data-dir", f"{home}/data"], f"127.0.0.1:{free_port()}"
    command = [binary, "serve", "--listen", ANY_PORT, "--metrics-listen", metrics, *store]
    with background(f"{home}/log", *command, OUTCRY_JWT_SECRET=secret, **settings) as server:
        url, api = _reach(binary, secret, server, **settings)
        yield Deployment(url, secret, [("server", server.pid)], api, store, [server], metrics=[metrics])


@contextlib.contextmanager
def services(scratch):
    """A Redis cluster and a CQL server of our own. Gives their settings, and their processes."""
    home = scratch / "services"
    try:
        settings = dict(line.split("=", 1) for line in output(SERVICES, "up", OUTCRY_SERVICES_DIR=str(home), OUTCRY_CQL_JAVA=CQL_JAVA).split())
        names = {"cql": "store", "redis": "redis", "s3": "s3"}
        yield (
            settings,
            [(names[file.parent.name.split("-")[0]], int(file.read_text())) for file in home.glob("*-*/pid")],
        )
    finally:
        output(SERVICES, "down", OUTCRY_SERVICES_DIR=str(home))


@contextlib.contextmanager
def cluster(binary, scratch, settings, service_pids):
    """A router and two nodes on a fresh keyspace."""
    secret, keyspace = secrets.token_hex(32), f"bench_{secrets.token_hex(6)}"
    settings = settings | {"OUTCRY_KEYSPACE": keyspace, "OUTCRY_CLUSTER_SECRET": secrets.token_hex(32)}
    with tempfile.TemporaryDirectory(dir=scratch) as home, contextlib.ExitStack() as stack:
        nodes, metrics = [], []
        for index in range(2):
            metrics.append(f"127.0.0.1:{free_port()}")
            flags = ["--link-listen", f"127.0.0.1:{free_port(socket.SOCK_DGRAM)}", "--metrics-listen", metrics[-1]]
            nodes.append(stack.enter_context(background(f"{home}/node-{index}", binary, "node", *flags, **settings)))
            wait_for("the nodes shared the shards", lambda: _are_balanced(metrics), *nodes)
        command = [binary, "router", "--listen", ANY_PORT, "--metrics-listen", ANY_PORT]
        router = stack.enter_context(background(f"{home}/router", *command, OUTCRY_JWT_SECRET=secret, **settings))
        url, api = _reach(binary, secret, router, *nodes)
        pids = [("router", router.pid), *(("node", node.pid) for node in nodes), *service_pids]
        store = ["--scylla", settings["OUTCRY_SCYLLA"], "--keyspace", keyspace]
        yield Deployment(url, secret, pids, api, store, [router, *nodes], nodes, metrics)


def _reach(binary, secret, front, *others, **settings):
    url = wait_for("it listened", lambda: re.search(r"^http://\S+(?=\n)", front.log.read_text(), re.M), front)[0]
    token = output(binary, "token", "--sub", "bench", "--role", "admin", OUTCRY_JWT_SECRET=secret, **settings)
    api = Api(url, token.strip())
    wait_for("it was ready", lambda: api.exchange([("GET", "/readyz", None)])[0][0] == 200, front, *others)
    return url, api


def metric(address: str, name: str) -> float:
    """The sum over its labels."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    page = direct.open(f"http://{address}/metrics", timeout=5).read().decode()
    return sum(map(float, re.findall(rf"^{name}(?:\{{.*\}})? (\S+)$", page, re.M)))


def _are_balanced(addresses):
    try:
        owned = [metric(address, "outcry_shard_owned") for address in addresses]
        return sum(owned) == metric(addresses[0], "outcry_shards") > 0 and max(owned) - min(owned) <= 1
    except OSError:
        return False
