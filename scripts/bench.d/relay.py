"""Runs relay.js, the crowd's baseline, on a pinned Bun from npm."""

import contextlib
import re
import secrets
from collections.abc import Iterator
from pathlib import Path

from baseline import PREFIX
from deployments import Target
from processes import background, output, wait_for

VERSION = "1.5.0"
HOME = PREFIX.with_name(f"bun-{VERSION}")


@contextlib.contextmanager
def running(scratch: Path) -> Iterator[Target]:
    bun = HOME / "node_modules" / ".bin" / "bun"
    if not bun.exists():
        output("npm", "install", "--prefix", HOME, "--no-audit", "--no-fund", f"bun@{VERSION}")
    with background(scratch / "relay.log", bun, Path(__file__).with_name("relay.js"), DO_NOT_TRACK="1") as relay:
        url = wait_for(
            "the relay listened", lambda: re.search(r"^http://\S+(?=\n)", relay.log.read_text(), re.MULTILINE), relay
        )
        # It checks no token, so any secret will do.
        yield Target(url[0], secrets.token_hex(32), [("server", relay.pid)])
