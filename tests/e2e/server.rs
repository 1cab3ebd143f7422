//! `sluicegate serve --listen` on a loopback port, and plain clients for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::sync::Arc;

use serde_json::{Value, json};
use tungstenite::{ClientRequestBuilder, Message, WebSocket};

use crate::scratch::{PATIENCE, Scratch};

pub struct Server {
    pub scratch: Arc<Scratch>,
    pub child: Child,
    pub address: String,
    pub token: String,
}

pub struct Response {
    pub status: u16,
    /// In lower case.
    pub headers: String,
    body: BufReader<TcpStream>,
}

pub struct Socket(pub WebSocket<TcpStream>);

pub fn request(conversation: &str, method: &str, mut params: Value) -> Value {
    params["conversationId"] = conversation.into();
    json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params})
}

impl Server {
    /// A server that makes its own token.
    pub fn start(config: &str) -> Self {
        Self::on(Arc::new(Scratch::new(config)))
    }

    /// Kills it, and starts another on the same folders after `meanwhile`.
    pub fn restart(self, meanwhile: impl FnOnce(&Scratch)) -> Self {
        let scratch = self.scratch.clone();
        drop(self);
        meanwhile(&scratch);
        Self::on(scratch)
    }

    fn on(scratch: Arc<Scratch>) -> Self {
        let mut command = scratch.command(&["serve", "--listen", "127.0.0.1:0"]);
        let mut child = command.env_remove("SLUICEGATE_TOKEN").stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let console = lines.find_map(|line| Some(line.strip_prefix("Console: http://")?.to_owned())).unwrap();
        std::thread::spawn(move || lines.count());
        let (address, token) = console.split_once("/#token=").unwrap();
        Self { scratch, child, address: address.into(), token: token.into() }
    }

    /// HTTP/1.0, so that a body is simply what comes until the connection closes.
    pub fn http(&self, line: &str, token: &str, headers: &[&str], body: &str) -> Response {
        let mut head = format!("{line} HTTP/1.0\r\nContent-Length: {}\r\n", body.len());
        if !headers.iter().any(|header| header.starts_with("Host:")) {
            head += &format!("Host: {}\r\n", self.address);
        }
        if !token.is_empty() {
            head += &format!("Authorization: Bearer {token}\r\n");
        }
        head.extend(headers.iter().map(|header| format!("{header}\r\n")));
        let mut stream = self.connect();
        stream.write_all(format!("{head}\r\n{body}").as_bytes()).unwrap();
        let mut body = BufReader::new(stream);
        let lines = (&mut body).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let headers = lines.collect::<Vec<_>>().join("\n").to_lowercase();
        Response { status: headers[9..12].parse().unwrap(), headers, body }
    }

    /// The whole response to a request with this token.
    pub fn post(&self, token: &str, conversation: &str, method: &str, params: Value) -> Value {
        let body = self.http("POST /rpc", token, &[], &request(conversation, method, params).to_string()).text();
        serde_json::from_str(&body).unwrap()
    }

    /// The result of the backend's request, which must succeed.
    #[track_caller]
    pub fn ok(&self, conversation: &str, method: &str, params: Value) -> Value {
        let response = self.post(&self.token, conversation, method, params);
        response.get("result").unwrap_or_else(|| panic!("{response}")).clone()
    }

    /// A new token for the person in this conversation.
    pub fn person(&self, conversation: &str) -> String {
        self.ok(conversation, "token.create", json!({}))["token"].as_str().unwrap().to_owned()
    }

    pub fn events(&self, token: &str, conversation: &str, headers: &[&str]) -> Response {
        self.http(&format!("GET /conversations/{conversation}/events"), token, headers, "")
    }

    /// Connects as a browser does, with the token as a subprotocol.
    pub fn socket(&self, token: &str) -> Option<Socket> {
        let request = ClientRequestBuilder::new(format!("ws://{}/rpc", self.address).parse().unwrap());
        let request = request.with_sub_protocol("sluicegate").with_sub_protocol(format!("bearer.{token}"));
        tungstenite::client(request, self.connect()).ok().map(|(socket, _)| Socket(socket))
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

impl Response {
    pub fn text(self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    pub fn bytes(mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.body.read_to_end(&mut bytes).unwrap();
        bytes
    }

    /// Server-sent events, each checked against its `id`.
    pub fn stream(self) -> impl Iterator<Item = Value> {
        let mut id = String::new();
        self.body.lines().map(Result::unwrap).filter_map(move |line| {
            if let Some(given) = line.strip_prefix("id: ") {
                id = given.to_owned();
            }
            let event: Value = serde_json::from_str(line.strip_prefix("data: ")?).unwrap();
            assert_eq!(event["seq"].to_string(), id);
            Some(event)
        })
    }
}

impl Socket {
    pub fn send(&mut self, message: Value) {
        self.0.send(Message::text(message.to_string())).unwrap();
    }

    /// The first message that passes `test`, or nothing if the socket closes first.
    pub fn until(&mut self, test: impl Fn(&Value) -> bool) -> Option<Value> {
        // The server's pings keep a read from timing out.
        let deadline = std::time::Instant::now() + PATIENCE * 2;
        let messages = std::iter::from_fn(|| self.0.read().ok());
        let texts =
            messages.inspect(|_| assert!(std::time::Instant::now() < deadline, "gave up")).filter(Message::is_text);
        texts.map(|text| serde_json::from_slice(&text.into_data()).unwrap()).find(test)
    }

    pub fn ask(&mut self, conversation: &str, method: &str, params: Value) -> Value {
        self.send(request(conversation, method, params));
        self.until(|message| message["id"] == method).unwrap()
    }
}
