//! A TCP proxy on loopback that breaks the traffic to a test's own server.
//!
//! It knows no protocol. A client's first bytes after the server last spoke count as a new request,
//! which is exact for HTTP/1.1 and near enough for the rest.

#![allow(dead_code, reason = "each test file uses some of this")]

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

/// What becomes of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    None,
    /// Breaks the connection once this many bytes of the request have passed.
    ResetRequestAfter(usize),
    /// Breaks the connection once this many bytes of the answer have passed.
    ResetAfter(usize),
    /// Passes this many bytes of the answer, and then nothing, with the connection left open.
    StallAfter(usize),
    /// Answers with this HTTP status, and tells the server nothing.
    Status(u16),
    /// The same, with this body.
    Answer(u16, &'static str),
}

type Rule = Box<dyn FnMut(&str) -> Fault + Send>;

pub struct Proxy {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    rule: Mutex<Rule>,
    requests: Mutex<Vec<(String, Fault)>>,
    clients: Mutex<Vec<std::sync::Weak<TcpStream>>>,
    is_down: AtomicBool,
    is_dropped: AtomicBool,
}

/// The request in progress on one connection.
struct Exchange {
    fault: Fault,
    sent: usize,
    answered: usize,
}

impl Proxy {
    /// Listens on a free port and passes everything on to `server`.
    pub fn start(server: SocketAddr) -> Self {
        Self::start_on(Ipv4Addr::LOCALHOST, server)
    }

    /// The same on an address of a test's own network namespace.
    pub fn start_on(address: Ipv4Addr, server: SocketAddr) -> Self {
        assert!(server.ip().is_loopback(), "{server} is not on loopback");
        let listener = TcpListener::bind((address, 0)).unwrap();
        let shared = Arc::new(Shared {
            rule: Mutex::new(Box::new(|_| Fault::None)),
            requests: Mutex::default(),
            clients: Mutex::default(),
            is_down: false.into(),
            is_dropped: false.into(),
        });
        let proxy = Self { address: listener.local_addr().unwrap(), shared: shared.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if shared.is_dropped.load(Ordering::SeqCst) {
                    break;
                }
                if !shared.is_down.load(Ordering::SeqCst) {
                    let (client, shared) = (Arc::new(client), shared.clone());
                    shared.clients.lock().unwrap().push(Arc::downgrade(&client));
                    thread::spawn(move || relay(&shared, &client, server));
                }
            }
        });
        proxy
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// From now on, `rule` decides about each request from its first line, such as `GET /b/k HTTP/1.1`.
    pub fn set(&self, rule: impl FnMut(&str) -> Fault + Send + 'static) {
        *self.shared.rule.lock().unwrap() = Box::new(rule);
    }

    /// The first lines of the requests since the last call, and what became of each.
    pub fn take_requests(&self) -> Vec<(String, Fault)> {
        std::mem::take(&mut self.shared.requests.lock().unwrap())
    }

    /// While it is down, every connection is broken, as when a server restarts.
    pub fn set_down(&self, is_down: bool) {
        self.shared.is_down.store(is_down, Ordering::SeqCst);
        if is_down {
            let clients = std::mem::take(&mut *self.shared.clients.lock().unwrap());
            clients.iter().filter_map(|client| client.upgrade()).for_each(|client| cut(&client));
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.is_dropped.store(true, Ordering::SeqCst);
        self.set_down(true);
        // Wakes the listener, so that it sees the flag.
        drop(TcpStream::connect(self.address));
    }
}

fn cut(stream: &TcpStream) {
    drop(stream.shutdown(Shutdown::Both));
}

fn relay(shared: &Shared, client: &TcpStream, server: SocketAddr) -> io::Result<()> {
    let (server, exchange) = (TcpStream::connect(server)?, Mutex::new(None));
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let end = |_: io::Result<()>| [client, &server].into_iter().for_each(cut);
    thread::scope(|scope| {
        scope.spawn(|| end(pass_answers(&server, client, &exchange)));
        // A client that has said all may still be listening.
        match pass_requests(shared, client, &server, &exchange) {
            Ok(()) => drop(server.shutdown(Shutdown::Write)),
            broken => end(broken),
        }
    });
    Ok(())
}

fn pass_requests(
    shared: &Shared,
    mut client: &TcpStream,
    mut server: &TcpStream,
    current: &Mutex<Option<Exchange>>,
) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    while let len @ 1.. = client.read(&mut buffer)? {
        let mut guard = current.lock().unwrap();
        guard.take_if(|exchange| exchange.answered > 0);
        let exchange = guard.get_or_insert_with(|| {
            let head = String::from_utf8_lossy(&buffer[..len.min(2000)]);
            let line = head.lines().next().unwrap_or_default();
            let fault = shared.rule.lock().unwrap()(line);
            shared.requests.lock().unwrap().push((line.to_owned(), fault));
            Exchange { fault, sent: 0, answered: 0 }
        });
        let (fault, sent) = (exchange.fault, exchange.sent);
        exchange.sent += len;
        drop(guard);
        match fault {
            Fault::Status(status) if sent == 0 => answer(client, status, "")?,
            Fault::Answer(status, body) if sent == 0 => answer(client, status, body)?,
            Fault::Status(_) | Fault::Answer(..) => {}
            Fault::ResetRequestAfter(most) if sent + len > most => {
                server.write_all(&buffer[..most - sent])?;
                return Err(io::ErrorKind::ConnectionReset.into());
            }
            _ => server.write_all(&buffer[..len])?,
        }
    }
    Ok(())
}

fn answer(mut client: &TcpStream, status: u16, body: &str) -> io::Result<()> {
    let len = body.len();
    write!(client, "HTTP/1.1 {status} Injected\r\ncontent-length: {len}\r\nconnection: close\r\n\r\n{body}")
}

fn pass_answers(
    mut server: &TcpStream,
    mut client: &TcpStream,
    current: &Mutex<Option<Exchange>>,
) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    while let len @ 1.. = server.read(&mut buffer)? {
        let (fault, answered) = current.lock().unwrap().as_mut().map_or((Fault::None, 0), |exchange| {
            exchange.answered += len;
            (exchange.fault, exchange.answered - len)
        });
        let up_to = |most: usize| &buffer[..most.saturating_sub(answered).min(len)];
        match fault {
            Fault::ResetAfter(most) if answered + len > most => return client.write_all(up_to(most)),
            Fault::StallAfter(most) => client.write_all(up_to(most))?,
            _ => client.write_all(&buffer[..len])?,
        }
    }
    Ok(())
}
