//! Takes bids along their whole way on one thread, a batch at a time, and times each stage.
//!
//! One engine holds all the wallets and another the auction, so that the two can be told apart. The client is a plain
//! stand-in for the load generator, which also keeps and checks a record of each bid.

use core::fmt::NumBuffer;
use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    ops::Range,
    path::Path,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use outcry_api::{
    event::Event,
    frame::{self, Header},
    message::Message,
    plain::Scanner,
};
use outcry_engine::{Engine, FirstStep, Lookahead};
use outcry_link::Bids;
use outcry_store::{EmbeddedStore, ShardChoice, Store, batch::Tip};
use outcry_types::{Amount, AuctionId, BidRequest, Direction, NewAuction, Payment, ShardId, Slot};

use crate::{
    MOST_AMOUNT, amounts,
    watch::{Costs, Watch},
};

/// About what one read of a busy socket brings.
const BATCH_BIDS: usize = 2048;
/// Small enough for a socket's buffers, since one thread both writes and reads.
const WRITE_BYTES: usize = 64 << 10;
/// User ids are this number plus a bidder's, which makes 12 characters.
const FIRST_USER: u64 = 100_000_000_000;
const AUCTION_SHARD: ShardId = 0;
const WALLET_SHARD: ShardId = 1;

pub async fn measure(bids: u32, directory: &Path) -> Result<Costs> {
    let store = EmbeddedStore::open(directory, ShardChoice::Exactly(2))?;
    let (mut auctions, mut wallets) = (Engine::new(AUCTION_SHARD, 2), Engine::new(WALLET_SHARD, 2));
    let auction = create_auction(&mut auctions)?;
    let mut users: Vec<u64> = (FIRST_USER..).take(bids as usize).collect();
    users.chunks(BATCH_BIDS).try_for_each(|users| fund(&mut wallets, users))?;
    fastrand::Rng::with_seed(1).shuffle(&mut users);

    let listener = TcpListener::bind("127.0.0.1:0")?;
    let (mut client, (mut server, _)) = (TcpStream::connect(listener.local_addr()?)?, listener.accept()?);
    [&client, &server].into_iter().try_for_each(|stream| stream.set_nodelay(true))?;
    let (mut bytes, mut tips, mut terms) = (Vec::new(), [Tip::default(); 2], amounts().zip(0..));
    let mut watch = Watch::start();
    let mut lap = |stage| watch.lap(stage, bids);
    for users in users.chunks(BATCH_BIDS) {
        write_bids(auction, users.iter().copied().zip(&mut terms), &mut bytes);
        lap("client");
        carry(&mut client, &mut server, &mut bytes)?;
        lap("sockets");
        let payloads = unframe(&mut bytes)?;
        let texts = payloads.into_iter().map(|span| str::from_utf8(&bytes[span])).collect::<Result<Vec<_>, _>>()?;
        lap("framing");
        let mut messages = Vec::with_capacity(texts.len());
        for text in texts {
            messages.push(Message::read(text).map_err(|error| anyhow!("{}", error.message))?);
        }
        lap("json");
        let batches = route(&messages)?;
        let requests: Vec<_> = batches.iter().flat_map(Bids::iter).collect();
        lap("routing");
        lock(&mut wallets, &requests)?;
        lap("wallet");
        deliver((&mut wallets, WALLET_SHARD), (&mut auctions, AUCTION_SHARD))?;
        lap("auction");
        deliver((&mut auctions, AUCTION_SHARD), (&mut wallets, WALLET_SHARD))?;
        lap("wallet");
        for ((shard, engine), tip) in (0..).zip([&mut auctions, &mut wallets]).zip(&mut tips) {
            store.append(shard, tip.position, engine.seal(|facts| tip.seal(shard, facts))).await?;
        }
        lap("journal");
        bytes.clear();
        for (verdicts, &request) in wallets.verdicts.drain(..).zip(&requests) {
            Event::write_verdict(&mut bytes, request, verdicts.outcome.context("a bid has no verdict")?);
        }
        lap("answer");
        carry(&mut server, &mut client, &mut bytes)?;
        lap("sockets");
        ensure!(count_acceptances(&mut bytes)? == users.len(), "a bid was not accepted");
        lap("client");
    }
    Ok(watch.costs)
}

fn create_auction(engine: &mut Engine) -> Result<AuctionId> {
    let (total_gifts, total_rounds, round_duration_ms) = (Some(1000), Some(1), Some(1000));
    let terms = NewAuction { total_gifts, total_rounds, round_duration_ms, ..NewAuction::default() };
    let created = engine.create_auction(Slot(AUCTION_SHARD), &terms, &"operator".into(), || Some(1));
    created.map_err(|failure| anyhow!("{failure:?}"))?.context("the auction has no number")
}

fn fund(engine: &mut Engine, users: &[u64]) -> Result<()> {
    let (direction, amount) = (Direction::Deposit, Amount::new(MOST_AMOUNT).context("not an amount")?);
    let payment = |user: &u64| Payment { user: user.to_string(), direction, amount, request_id: "funds".into() };
    ensure!(
        engine.pay(&users.iter().map(payment).collect::<Vec<_>>(), "shop").iter().all(Result::is_ok),
        "a deposit failed"
    );
    engine.seal(|_| ());
    Ok(())
}

/// Each bid is a user, an amount and a request id.
fn write_bids(auction: AuctionId, bids: impl Iterator<Item = (u64, (u64, u64))>, out: &mut Vec<u8>) {
    let opening = format!(r#"{{"type":"bid","data":{{"auctionId":"{auction}","userId":""#);
    out.clear();
    for (user, (amount, request)) in bids {
        frame::write_text(out, Some([1, 2, 3, 4]), |out| {
            for (before, number) in [(&*opening, user), (r#"","amount":"#, amount), (r#","requestId":""#, request)] {
                out.extend_from_slice(before.as_bytes());
                out.extend_from_slice(number.format_into(&mut NumBuffer::new()).as_bytes());
            }
            out.extend_from_slice(br#""}}"#);
        });
    }
}

fn carry(from: &mut TcpStream, to: &mut TcpStream, bytes: &mut [u8]) -> std::io::Result<()> {
    bytes.chunks_mut(WRITE_BYTES).try_for_each(|piece| from.write_all(piece).and_then(|()| to.read_exact(piece)))
}

/// Unmasks the frames, and says where their payloads lie.
fn unframe(bytes: &mut [u8]) -> Result<Vec<Range<usize>>> {
    let (mut payloads, mut start) = (Vec::with_capacity(BATCH_BIDS), 0);
    while let Some(header) = Header::parse(&bytes[start..])? {
        let payload = start + header.header_bytes..start + header.frame_bytes();
        if let Some(mask) = header.mask {
            frame::unmask(&mut bytes[payload.clone()], mask);
        }
        start = payload.end;
        payloads.push(payload);
    }
    Ok(payloads)
}

fn route(messages: &[Message<'_>]) -> Result<[Bids; 2]> {
    let mut batches = [(); 2].map(|()| Bids::with_capacity(messages.len()));
    for message in messages {
        let Message::Bid(auction, bid) = message else { bail!("a message is not a bid") };
        let user = &*bid.user_id.as_ref().context("a bid names no user")?.0;
        let request_id = bid.request_id.as_ref().map(|id| &*id.0);
        let request = BidRequest { auction: *auction, user, request_id, offer: bid.offer(false), extras: None };
        batches[usize::from(Slot::of(user).shard(2))].push(request);
    }
    Ok(batches)
}

fn lock(engine: &mut Engine, bids: &[BidRequest<'_>]) -> Result<()> {
    let mut lookahead = Lookahead::new(engine, bids);
    for &bid in bids {
        lookahead.advance(engine);
        ensure!(matches!(engine.bid(bid, Default::default(), 0, true), FirstStep::Sent), "a bid was not sent");
    }
    Ok(())
}

fn deliver((sender, from): (&mut Engine, ShardId), (receiver, to): (&mut Engine, ShardId)) -> Result<()> {
    for parcel in sender.outbox(to).parcels_from(0) {
        receiver.receive(from, parcel)?;
    }
    sender.acknowledge(to, receiver.received(from));
    Ok(())
}

fn count_acceptances(bytes: &mut [u8]) -> Result<usize> {
    let mut count = 0;
    for payload in unframe(bytes)? {
        Scanner::document(str::from_utf8(&bytes[payload])?, |scanner, key| match key {
            b"type" => scanner.string().map(|kind| count += usize::from(kind == "bid_accepted")),
            _ => scanner.object(|scanner, _| scanner.skip_scalar()),
        })
        .context("an answer is not plain JSON")?;
    }
    Ok(count)
}
