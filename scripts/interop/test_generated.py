"""Calls the API through the client that openapi-python-client builds. `run` builds it, and gives the URL and token."""

from os import environ

from outcry_client import AuthenticatedClient
from outcry_client.api.default import (
    cancel_auction,
    create_auction,
    deposit,
    deposit_many,
    get_dashboard,
    get_wallet_by_query,
    list_all_entries,
    list_auctions,
    list_events,
    place_bid,
    place_bids,
)
from outcry_client.models import BatchNewBid, BatchNewDeposit, Code, NewAuction, NewBid, NewDeposit, NewPayment, Status

LARGEST = 2**53 - 1
client = AuthenticatedClient(environ["URL"], environ["ADMIN"], raise_on_unexpected_status=True)

auction = create_auction.sync(
    client=client, body=NewAuction(total_rounds=2, gifts_per_round=3, round_duration_ms=600_000)
)
assert (auction.total_gifts, auction.status) == (6, Status.ACTIVE)
listed = list_auctions.sync(client=client, status=Status.ACTIVE, collection_id=auction.collection_id)
assert ([it.id for it in listed.data], listed.next_cursor) == ([auction.id], None)

paid = deposit.sync("py rich", client=client, body=NewPayment(LARGEST), idempotency_key="funds")
assert (paid.available, paid.duplicate) == (LARGEST, False)
[paid] = deposit_many.sync(
    client=client, body=BatchNewDeposit([NewDeposit(user_id="..", amount=9, request_id="a")])
).results
assert paid.available == get_wallet_by_query.sync(client=client, user_id="..").available == 9

bids = BatchNewBid([NewBid(LARGEST, user_id="py rich"), NewBid(10, user_id="..")])
accepted, failed = place_bids.sync(auction.id, client=client, body=bids).results
assert (accepted.amount, failed.error.code) == (LARGEST, Code.INSUFFICIENT_BALANCE)
assert place_bid.sync(auction.id, client=client, body=NewBid(10, user_id="..")).code == Code.INSUFFICIENT_BALANCE
assert get_dashboard.sync(auction.id, client=client, user_id="py rich").my_bid.rank == 1
assert cancel_auction.sync(auction.id, client=client).status != Status.ACTIVE
locks = list_all_entries.sync(client=client, auction_id=auction.id, type_="LOCK").data
assert [(it.user_id, it.amount) for it in locks] == [("py rich", LARGEST)]
[cancelled] = list_events.sync(client=client, auction_id=auction.id, types="auction_cancelled").data
assert (cancelled.actor, cancelled.reason) == ("operator", None)
print("openapi-python-client: ran an auction")
