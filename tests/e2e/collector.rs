//! An OTLP receiver on a loopback port.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

#[derive(Clone)]
pub struct Collector {
    pub url: String,
    /// Each one's head, in lower case, and its body.
    pub requests: Arc<Mutex<Vec<Request>>>,
}

pub type Request = (String, Vec<u8>);

impl Collector {
    /// It answers every request with this status.
    pub fn start(status: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let collector = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = collector.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(request) = read(&stream) else { continue };
                requests.lock().push(request);
                write!(stream, "HTTP/1.1 {status} Status\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").ok();
            }
        });
        collector
    }

    pub fn text(&self) -> String {
        self.requests.lock().iter().map(|(head, body)| format!("{head}\n{}", String::from_utf8_lossy(body))).collect()
    }

    /// Those sent as JSON, in the order of their starts, with each attribute as a field.
    pub fn spans(&self) -> Vec<Value> {
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let bodies: Vec<Value> = self.requests.lock().iter().map(|it| serde_json::from_slice(&it.1).unwrap()).collect();
        let scopes = bodies.iter().flat_map(|it| list(&it["resourceSpans"])).flat_map(|it| list(&it["scopeSpans"]));
        let mut spans: Vec<_> = scopes.flat_map(|it| list(&it["spans"])).collect();
        for span in &mut spans {
            for attribute in list(&span["attributes"]) {
                let value = attribute["value"].as_object().unwrap().values().next().unwrap();
                span[attribute["key"].as_str().unwrap()] = value.clone();
            }
        }
        spans.sort_by_key(|span| span["startTimeUnixNano"].as_str().unwrap().parse::<u64>().unwrap());
        spans
    }
}

pub fn read(stream: &TcpStream) -> Option<Request> {
    let mut stream = BufReader::new(stream);
    let lines = (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
    let mut body = vec![0; head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?];
    stream.read_exact(&mut body).ok().map(|()| (head, body))
}
