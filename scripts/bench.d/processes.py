"""Starting, watching and ending the processes that a benchmark needs."""

import contextlib
import os
import socket
import subprocess
import time
from pathlib import Path

# Enough for a first start on two busy cores, schema and all.
PATIENCE_SECONDS = 120


class Failure(Exception):
    """A benchmark could not be carried through, or its outcome was wrong."""


def environment(**settings):
    """Ours, without the caller's OUTCRY_* and AWS_* variables: play money must never reach a real store."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("OUTCRY_", "AWS_"))} | settings


def output(*command, **settings):
    """Runs a command to its end and returns its stdout."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with _ended(subprocess.Popen(map(str, command), env=environment(**settings), **pipes)) as process:
        stdout, stderr = process.communicate()
    if process.returncode != 0:
        raise Failure(
            f"{Path(command[0]).name} {command[1]} ended with {process.returncode}: {stderr[-1500:]}{stdout[-1500:]}"
        )
    return stdout


@contextlib.contextmanager
def background(log, *command, **settings):
    """Runs a server for the length of a `with` block, with all its output in the file `log`."""
    with open(log, "w") as file:
        process = subprocess.Popen(map(str, command), env=environment(**settings), stdout=file, stderr=file)
    process.log = Path(log)
    with _ended(process):
        yield process


def wait_for(what, ask, *processes):
    """Returns the first true answer of `ask`, unless one of these background processes dies first."""
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not (answer := ask()):
        for process in processes:
            if process.poll() is not None:
                raise Failure(f"a server ended before {what}: {process.log.read_text()[-1500:]}")
        if time.monotonic() > give_up:
            raise Failure(f"gave up waiting for {what}")
        time.sleep(0.02)
    return answer


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def cpu_seconds(pids):
    fields = (Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split() for pid in pids)
    return sum(int(stat[11]) + int(stat[12]) for stat in fields) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def _ended(process):
    try:
        yield process
    finally:
        # SIGTERM first, so that a load generator takes its own server with it.
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
