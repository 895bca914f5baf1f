"""How long after a bid the user whom it displaced is in `/events`."""

import time
from concurrent.futures import ThreadPoolExecutor

from harness import Bench, Figures
from processes import Failure

RATE, SECONDS, GIFTS = 10_000, 10, 1000


def outbid(bench: Bench) -> Figures:
    """Amounts rise, so nearly every bid displaces one. A reader follows the events, and notes the age of each."""
    with bench.serve() as server, ThreadPoolExecutor() as pool:
        rate, gifts = bench.size(RATE), bench.size(GIFTS)
        bidding = pool.submit(
            bench.loadgen, server, rate=rate, bids=rate * SECONDS, gifts=gifts, amounts="rising", cancel=True
        )
        ages: list[float] = []
        cursor = ""
        while True:
            is_over = bidding.done()
            page = server.api.get(f"/events?types=outbid&limit=1000&wait=1&cursor={cursor}")
            now, cursor = time.time() * 1000, page["nextCursor"]
            ages += (now - event["time"] for event in page["data"])
            if is_over and not page["data"]:
                break
        accepted = bidding.result()["accepted"]
        if not accepted / 2 < len(ages) <= accepted - gifts:
            raise Failure(f"{accepted} rising bids for {gifts} gifts made {len(ages)} outbid events")
        return {"events": len(ages), "longestMs": max(ages)}
