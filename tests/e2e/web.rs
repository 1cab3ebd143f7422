//! `web_fetch`, against servers on loopback that these tests start.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use serde_json::json;

use crate::backend::{Backend, Chat};
use crate::files::fails;

struct Site {
    port: u16,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Site {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { port: listener.local_addr().unwrap().port(), asked: Arc::default() };
        let asked = site.asked.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let asked = asked.clone();
                thread::spawn(move || serve(&stream, &asked));
            }
        });
        site
    }

    fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }
}

/// "hi" 20 times.
const GZIPPED_HI: &[u8] =
    b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\xcb\xc8\xcc\x20\x0a\x02\x00\xf7\x43\x2e\xc2\x28\x00\x00\x00";

fn serve(mut stream: &TcpStream, asked: &Mutex<Vec<String>>) {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    let request: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
    let path = request[0].split(' ').nth(1).unwrap();
    asked.lock().push(path.into());
    let ok = |media: &str, body: &[u8]| (format!("200 OK\r\nContent-Type: {media}"), body.to_vec());
    let redirect = |to: &str| (format!("302 Found\r\nLocation: {to}"), Vec::new());
    let (head, body) = match path {
        "/latin" => ok("text/plain; charset=ISO-8859-1", b"caf\xe9"),
        "/meta" => ok("text/html", b"<meta charset='koi8-r'>\xc4\xc1"),
        "/json" => ok("application/json", b"{\"a\":1}"),
        "/image" => ok("image/png", b"\x89PNG\0"),
        "/large" => ok("text/plain", &[b'x'; 2000]),
        "/packed" => ok("text/plain\r\nContent-Encoding: gzip", GZIPPED_HI),
        "/bomb" => ok("text/plain\r\nContent-Encoding: gzip", &GZIPPED_HI.repeat(30)),
        "/brotli" => ok("text/plain\r\nContent-Encoding: br", b"x"),
        "/docs/" => ok("text/html", b"<a href=\"../latin\">next</a>"),
        "/loop" => redirect("/loop"),
        // Until the client hangs up.
        "/silent" => return lines.for_each(drop),
        _ => path.strip_prefix("/to?").map_or(("404 Not Found".into(), b"No such page".to_vec()), redirect),
    };
    let _ = stream.write_all(&[format!("HTTP/1.1 {head}\r\nConnection: close\r\n\r\n").as_bytes(), &body].concat());
}

fn start(mode: &str, allowed: &[&Site], more: &str) -> (Backend, Chat) {
    let hosts: Vec<_> = allowed.iter().map(|site| format!("127.0.0.1:{}", site.port)).collect();
    let host = Backend::with_config(&format!("[web]\nprivate_hosts = {hosts:?}\n{more}"));
    let chat = host.open("c", json!({"mode": mode, "builtins": ["web"]}), []);
    (host, chat)
}

#[test]
fn a_page_is_decoded_or_fails_with_its_reason() {
    let site = Site::start();
    let (_host, chat) = start("bypassPermissions", &[&site], "max_bytes = 1000");
    let pages =
        [("/to?/latin", json!("café")), ("/meta", json!("<meta charset='koi8-r'>да")), ("/json", json!({"a": 1}))];
    for (path, page) in pages {
        assert_eq!(chat.call("web_fetch", json!({"url": site.url(path)}))["value"], page);
    }
    for (path, words) in
        [("/image", "image/png"), ("/large", "1000 bytes"), ("/loop", "redirects"), ("/x", "404 Not Found. No such")]
    {
        fails(&chat, "web_fetch", json!({"url": site.url(path)}), "failed", words);
    }
    assert_eq!(chat.call("web_fetch", json!({"url": site.url("/packed")}))["value"], "hi".repeat(20));
    fails(&chat, "web_fetch", json!({"url": site.url("/bomb")}), "failed", "1000 bytes");
    fails(&chat, "web_fetch", json!({"url": site.url("/brotli")}), "failed", "only gzip");
    let (_host, chat) = start("auto", &[&site], "seconds = 1");
    fails(&chat, "web_fetch", json!({"url": site.url("/silent")}), "failed", "timed out");
}

#[test]
fn a_private_address_is_refused_however_it_is_reached() {
    let (open, closed) = (Site::start(), Site::start());
    let (_host, chat) = start("bypassPermissions", &[&open], "");
    for host in ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"] {
        let url = format!("http://{host}:{}/json", closed.port);
        for url in [open.url(&format!("/to?{url}")), url] {
            fails(&chat, "web_fetch", json!({"url": url}), "refused", "loopback");
        }
    }
    fails(&chat, "web_fetch", json!({"url": open.url("/to?file:///nothing")}), "refused", "http and https");
    assert!(closed.asked.lock().is_empty());
}

#[test]
fn a_page_taints_and_only_its_own_links_are_followed_unasked() {
    let site = Site::start();
    let (_host, chat) = start("auto", &[&site], "");
    chat.answer_all(json!({"decision": "deny"}));
    let fetch = |path| chat.call("web_fetch", json!({"url": site.url(path)}))["ok"] == true;
    assert_eq!(["/to?/docs/", "/latin", "/json?secret"].map(fetch), [true, true, false]);
    assert_eq!(*site.asked.lock(), ["/to?/docs/", "/docs/", "/latin"]);
}

#[test]
fn a_page_read_as_text_keeps_links_that_can_be_followed() {
    let site = Site::start();
    let (_host, chat) = start("auto", &[&site], "");
    chat.answer_all(json!({"decision": "deny"}));
    let read = |path| chat.call("web_fetch", json!({"url": site.url(path), "format": "text"}))["value"].clone();
    assert_eq!(read("/docs/"), format!("next <{}>", site.url("/latin")));
    assert_eq!(read("/latin"), "café");
}

#[test]
fn a_redirect_to_another_host_is_judged_again() {
    let (first, second) = (Site::start(), Site::start());
    let host = Backend::with_config("web.private_hosts = ['127.0.0.1', 'localhost']\ngate.tools.web_fetch = 'ask'");
    let chat = host.open("c", json!({"builtins": ["web"]}), []);
    let target = format!("http://localhost:{}/json", second.port);
    let call =
        chat.send("call_tool", json!({"tool": "web_fetch", "input": {"url": first.url(&format!("/to?{target}"))}}));
    chat.answer(&chat.question(0), "allow");
    assert_eq!(chat.question(1)["destinations"], json!([target]));
    assert!(second.asked.lock().is_empty());
    chat.answer(&chat.question(1), "allow");
    assert_eq!(call.wait()["value"], json!({"a": 1}));
}
