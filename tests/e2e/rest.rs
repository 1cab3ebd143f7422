//! A REST API on a loopback port, and a description of it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use crate::scratch::Scratch;

const DESCRIPTION: &str = include_str!("../fixtures/tracker.yaml");

pub struct Rest {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `GET /v1/tickets?page=2`.
    pub line: String,
    headers: Vec<(String, String)>,
    pub body: String,
}

impl Rest {
    /// `answer` gives the whole response. With an empty one, the connection just closes.
    pub fn start(answer: impl Fn(&Request) -> String + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let rest = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = rest.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(request) = Request::read(&stream) else { continue };
                requests.lock().push(request.clone());
                stream.write_all(answer(&request).as_bytes()).ok();
            }
        });
        rest
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().clone()
    }

    pub fn lines(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.line).collect()
    }

    /// Folders for a host that has this API as `tracker`. `more` goes on from that server's table.
    pub fn scratch(&self, more: &str) -> Scratch {
        let url = &self.url;
        let config = format!("mcp.allow = ['*/*']\n[openapi.tracker]\nspec = 'tracker.yaml'\nurl = '{url}/v1'\n{more}");
        // Some of its operations can't be used, which every host would warn of.
        let scratch = Scratch::new(&config).with_variables(&[("SLUICEGATE_LOG", "error")]);
        std::fs::write(scratch.config.with_file_name("tracker.yaml"), DESCRIPTION).unwrap();
        scratch
    }
}

impl Request {
    fn read(stream: &TcpStream) -> Option<Self> {
        let mut stream = BufReader::new(stream);
        let mut lines = (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let line = lines.next()?.strip_suffix(" HTTP/1.1")?.to_owned();
        let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let mut request = Self { line, headers: lines.filter_map(header).collect(), body: String::new() };
        stream.take(request.header("content-length").parse().unwrap_or(0)).read_to_string(&mut request.body).ok()?;
        Some(request)
    }

    /// Empty if it has none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
    }
}

pub fn response(status: u16, headers: &[&str], body: Value) -> String {
    let (headers, body) = (headers.iter().map(|it| format!("{it}\r\n")).collect::<String>(), body.to_string());
    let length = body.len();
    format!(
        "HTTP/1.1 {status} Status\r\n{headers}Content-Type: application/json\r\nContent-Length: {length}\r\n\
         Connection: close\r\n\r\n{body}"
    )
}
