"""Describes the machine that the figures come from."""

import os
import platform
import re
import statistics
import tempfile
import time
from pathlib import Path

from processes import output


def describe(scratch):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    file_system = output("findmnt", "--noheadings", "--first-only", "--output=FSTYPE", "--target", scratch).strip()
    return (
        f"{len(os.sched_getaffinity(0))} cores ({model[1] if model else platform.machine()}), "
        f"{memory:.0f} GiB of memory, "
        f"Linux {platform.release().split('-')[0]}, {file_system}, where appending and syncing 4 KiB takes "
        f"{_sync_ms(scratch):.2f} ms. Client and servers share these cores and talk over loopback."
    )


def _sync_ms(directory):
    times = []
    with tempfile.TemporaryFile(dir=directory, buffering=0) as file:
        for _ in range(200):
            started = time.perf_counter()
            file.write(bytes(4096))
            os.fdatasync(file.fileno())
            times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000
