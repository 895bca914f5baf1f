//! What the kernel alone takes for the benchmarks' traffic over loopback. No code of Outcry runs: it is what
//! is left to pay if all else were free.

use std::{
    io::{ErrorKind, Read, Write},
    net::{Ipv4Addr, TcpListener},
    os::fd::AsRawFd,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use io_uring::{IoUring, opcode::Send, types::Fd};
use mio::{Events, Interest, Poll, Token, net::TcpStream};
use rustix::time::{ClockId, clock_gettime};
use serde_json::{Value, json};

const TIME: Duration = Duration::from_secs(8);
static BYTES: [u8; 8 << 10] = [b' '; _];

const TICK_BYTES: usize = 1900;
/// As the sweeper spreads 10,000 ticks.
const STEP_SOCKETS: usize = 100;
const STEP: Duration = Duration::from_millis(1);
/// As the load generator's subscribers read.
const READ_PAUSE: Duration = Duration::from_millis(3);

/// Both ends of each are open in this process, which must keep under 20,000 files.
const TICK_SOCKETS: usize = 9000;

pub fn measure() -> Result<Value> {
    rlimit::increase_nofile_limit(u64::MAX)?;
    Ok(json!({
        "tickMicros": Sockets::connect(TICK_SOCKETS)?.tick_cost(write_each)?,
        "ringTickMicros": Sockets::connect(TICK_SOCKETS)?.tick_cost(write_by_ring()?)?,
        "bidsPerSecond": Sockets::connect(5000)?.round_trips(130, 330)?,
        "viewsPerSecond": Sockets::connect(128)?.round_trips(80, 5500)?,
    }))
}

/// Both ends of each connection.
struct Sockets {
    servers: Vec<TcpStream>,
    clients: Vec<TcpStream>,
}

impl Sockets {
    fn connect(count: usize) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let prepare = |stream: std::net::TcpStream| {
            stream.set_nodelay(true)?;
            stream.set_nonblocking(true).map(|()| TcpStream::from_std(stream))
        };
        let connect = |_| {
            let client = prepare(std::net::TcpStream::connect(listener.local_addr()?)?)?;
            Ok((prepare(listener.accept()?.0)?, client))
        };
        (0..count).map(connect).collect::<Result<_>>().map(|(servers, clients)| Self { servers, clients })
    }

    /// Round trips a second, with one request at a time on each connection and a thread for each side.
    fn round_trips(mut self, request_bytes: usize, answer_bytes: usize) -> Result<f64> {
        self.clients.iter().try_for_each(|mut client| client.write_all(&BYTES[..request_bytes]))?;
        thread::scope(|scope| {
            let server = scope.spawn(|| reply(&mut self.servers, answer_bytes, Duration::ZERO));
            let answers = reply(&mut self.clients, request_bytes, Duration::ZERO)?;
            server.join().expect("no panic").map(|_| answers as f64 / TIME.as_secs_f64())
        })
    }

    /// Microseconds of the writer's CPU for one tick to one socket.
    fn tick_cost(mut self, mut write: impl FnMut(&[TcpStream]) -> Result<()>) -> Result<f64> {
        thread::scope(|scope| {
            let reader = scope.spawn(|| reply(&mut self.clients, 0, READ_PAUSE));
            let (started, cpu_before, mut ticks) = (Instant::now(), cpu_time()?, 0);
            for (step, sockets) in (1..).zip(self.servers.chunks(STEP_SOCKETS).cycle()) {
                write(sockets)?;
                ticks += sockets.len();
                if started.elapsed() > TIME {
                    break;
                }
                thread::sleep((STEP * step).saturating_sub(started.elapsed()));
            }
            reader.join().expect("no panic")?;
            Ok((cpu_time()? - cpu_before).as_secs_f64() * 1e6 / ticks as f64)
        })
    }
}

/// A call for each socket.
fn write_each(sockets: &[TcpStream]) -> Result<()> {
    Ok(sockets.iter().try_for_each(|mut socket| socket.write_all(&BYTES[..TICK_BYTES]))?)
}

/// One call for all.
fn write_by_ring() -> Result<impl FnMut(&[TcpStream]) -> Result<()>> {
    let mut ring: IoUring =
        IoUring::builder().setup_single_issuer().setup_defer_taskrun().build(STEP_SOCKETS as u32)?;
    Ok(move |sockets: &[TcpStream]| {
        for socket in sockets {
            let send = Send::new(Fd(socket.as_raw_fd()), BYTES.as_ptr(), TICK_BYTES as u32).build();
            #[expect(unsafe_code, reason = "the bytes are static, and the socket outlives the wait below")]
            unsafe { ring.submission().push(&send) }?;
        }
        ring.submit_and_wait(sockets.len())?;
        ensure!(ring.completion().all(|done| done.result() == TICK_BYTES as i32), "a tick was not written whole");
        Ok(())
    })
}

/// Reads whatever comes, and writes `bytes` in return. Returns how many reads there were.
fn reply(sockets: &mut [TcpStream], bytes: usize, pause: Duration) -> Result<usize> {
    let (mut poll, mut events, mut buffer) = (Poll::new()?, Events::with_capacity(1024), vec![0; 64 << 10]);
    for (index, socket) in sockets.iter_mut().enumerate() {
        poll.registry().register(socket, Token(index), Interest::READABLE)?;
    }
    let (started, mut reads) = (Instant::now(), 0);
    while let Some(left) = TIME.checked_sub(started.elapsed()) {
        poll.poll(&mut events, Some(left))?;
        for mut socket in events.iter().map(|event| &sockets[event.token().0]) {
            match socket.read(&mut buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
                read => ensure!(read? > 0, "a socket was closed"),
            }
            socket.write_all(&BYTES[..bytes])?;
            reads += 1;
        }
        thread::sleep(pause);
    }
    Ok(reads)
}

fn cpu_time() -> Result<Duration> {
    Ok(clock_gettime(ClockId::ThreadCPUTime).try_into()?)
}
