//! Stands between a host and its database, and fails as networks do.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use super::server::with_port;

pub struct Proxy {
    /// The database's URL, through the proxy.
    pub url: String,
    links: Mutex<Vec<Arc<Link>>>,
    trigger: Mutex<Option<&'static str>>,
}

#[derive(Default)]
struct Link {
    listens: AtomicBool,
    is_silent: AtomicBool,
    loses_its_answer: AtomicBool,
}

impl Proxy {
    pub fn start(url: &str, port: u16) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = with_port(url, listener.local_addr().unwrap().port());
        let proxy = Arc::new(Self { url, links: Mutex::default(), trigger: Mutex::default() });
        let this = proxy.clone();
        thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                this.join(client, TcpStream::connect(("127.0.0.1", port)).unwrap());
            }
        });
        proxy
    }

    pub fn has_a_listener(&self) -> bool {
        self.links.lock().iter().any(|link| link.listens.load(SeqCst))
    }

    /// The connections so far stay open and carry nothing, as when the server's machine has gone.
    pub fn silence_all(&self) {
        self.links.lock().iter().for_each(|link| link.is_silent.store(true, SeqCst));
    }

    /// As when a firewall forgets idle connections.
    pub fn silence_the_pool(&self) {
        self.links.lock().iter().for_each(|link| link.is_silent.store(!link.listens.load(SeqCst), SeqCst));
    }

    /// A request that holds this text gets no answer, and its connection is closed by [`Self::mend`].
    pub fn lose_answer_to(&self, text: &'static str) {
        *self.trigger.lock() = Some(text);
    }

    pub fn mend(&self) {
        *self.trigger.lock() = None;
    }

    fn join(self: &Arc<Self>, client: TcpStream, server: TcpStream) {
        let link = Arc::new(Link::default());
        self.links.lock().push(link.clone());
        let ends = Arc::new((client, server));
        for carry in [Self::carry_requests, Self::carry_answers] {
            let (this, link, ends) = (self.clone(), link.clone(), ends.clone());
            thread::spawn(move || carry(&this, &link, &ends.0, &ends.1));
        }
    }

    fn carry_requests(&self, link: &Link, mut client: &TcpStream, mut server: &TcpStream) {
        let mut buffer = [0; 8192];
        while let Ok(count @ 1..) = client.read(&mut buffer) {
            let text = String::from_utf8_lossy(&buffer[..count]);
            link.listens.fetch_or(text.contains("LISTEN"), SeqCst);
            link.loses_its_answer.fetch_or(self.trigger.lock().is_some_and(|it| text.contains(it)), SeqCst);
            if !link.is_silent.load(SeqCst) && server.write_all(&buffer[..count]).is_err() {
                break;
            }
        }
        server.shutdown(Shutdown::Both).ok();
    }

    fn carry_answers(&self, link: &Link, mut client: &TcpStream, mut server: &TcpStream) {
        let mut buffer = [0; 8192];
        while let Ok(count @ 1..) = server.read(&mut buffer) {
            if link.loses_its_answer.load(SeqCst) {
                while self.trigger.lock().is_some() {
                    thread::sleep(Duration::from_millis(5));
                }
                break;
            }
            if !link.is_silent.load(SeqCst) && client.write_all(&buffer[..count]).is_err() {
                break;
            }
        }
        client.shutdown(Shutdown::Both).ok();
    }
}
