//! A TCP relay that can hold back a server's answers.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc,
    },
    thread,
    time::Duration,
};

use crate::support::now_ms;

pub struct SlowLink {
    pub address: String,
    /// A change also applies to what is being held.
    pub delay_ms: Arc<AtomicU64>,
}

impl SlowLink {
    pub fn to(server: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let link = Self { address: listener.local_addr().unwrap().to_string(), delay_ms: Arc::default() };
        let delay_ms = link.delay_ms.clone();
        thread::spawn(move || {
            for client in listener.incoming() {
                let (client, server) = (client.unwrap(), TcpStream::connect(&server).unwrap());
                let delay_ms = delay_ms.clone();
                thread::spawn(move || relay(&client, &server, &delay_ms));
            }
        });
        link
    }
}

fn relay(mut client: &TcpStream, mut server: &TcpStream, delay_ms: &AtomicU64) {
    [client, server].iter().for_each(|stream| stream.set_nodelay(true).unwrap());
    let (hold, held) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(move || io::copy(&mut client, &mut server).and(server.shutdown(Shutdown::Both)));
        scope.spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = server.read(&mut buffer)
                && hold.send((now_ms(), buffer[..length].to_vec())).is_ok()
            {}
        });
        for (read_at, bytes) in held {
            while now_ms() < read_at + delay_ms.load(Relaxed) {
                thread::sleep(Duration::from_millis(10));
            }
            let _ = client.write_all(&bytes);
        }
        let _ = client.shutdown(Shutdown::Both);
    });
}
