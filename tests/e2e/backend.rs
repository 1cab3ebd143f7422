//! A backend for tests. It drives `sluicegate serve --stdio` as an outside program would.
//!
//! ```ignore
//! let host = Backend::start();
//! let save = Tool::new(json!({"name": "save", "effect": "write"}), |call| Ok(call.input.clone()));
//! let chat = host.open("c", json!({"mode": "default"}), [save]);
//! let run = chat.start("return await tools.save({ n: 1 })");
//! chat.answer(&chat.question(0), "allow");
//! assert_eq!(run.wait()["value"], json!({"n": 1}));
//! ```

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ExitStatus, Stdio};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::scratch::{PATIENCE, Scratch, eventually};

/// An error that is this and a number asks the host to try again after that many seconds.
pub const RETRY_AFTER: &str = "retry after ";

/// A request's `result`, or its `error`.
pub type Reply = Result<Value, Value>;
type Handler = Arc<dyn Fn(&Call) -> Result<Value, String> + Send + Sync>;

/// One host process and the connection to it.
pub struct Backend {
    pub scratch: Arc<Scratch>,
    child: Mutex<Child>,
    link: Arc<Link>,
    reader: Mutex<Option<JoinHandle<()>>>,
}

/// One conversation.
#[derive(Clone)]
pub struct Chat {
    pub id: String,
    link: Arc<Link>,
}

/// A declaration, and the closure that answers its calls. Each call gets a thread, so it may block.
pub struct Tool {
    spec: Value,
    handler: Handler,
}

/// One `tool.invoke`.
#[derive(Clone)]
pub struct Call {
    pub id: String,
    pub input: Value,
    tool: String,
    conversation: String,
    link: Arc<Link>,
}

/// A request that has been sent.
pub struct Pending(mpsc::Receiver<Reply>);

#[derive(Default)]
struct Link {
    stdin: Mutex<Option<ChildStdin>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    last_id: u64,
    closed: bool,
    waiting: HashMap<u64, mpsc::Sender<Reply>>,
    handlers: HashMap<(String, String), Handler>,
    /// What to answer every question with, by conversation.
    answers: HashMap<String, Value>,
    events: Vec<Value>,
    invoked: Vec<Value>,
    cancelled: HashSet<String>,
}

impl Backend {
    /// A host with the default configuration.
    pub fn start() -> Self {
        Self::with_config("")
    }

    /// A host with this TOML.
    pub fn with_config(config: &str) -> Self {
        Self::on(Arc::new(Scratch::new(config)), &[])
    }

    /// A host on folders that may be shared with another, with more flags for `serve`.
    pub fn on(scratch: Arc<Scratch>, flags: &[&str]) -> Self {
        let mut command = scratch.command(&["serve", "--stdio"]);
        let mut child = command.args(flags).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let link = Arc::new(Link { stdin: Mutex::new(child.stdin.take()), ..Link::default() });
        let (lines, receiver) = (BufReader::new(child.stdout.take().unwrap()).lines(), link.clone());
        let reader = thread::spawn(move || {
            // A killed host may leave half a line.
            for message in lines.map_while(|line| serde_json::from_str(&line.ok()?).ok()) {
                receiver.receive(message);
            }
            let mut state = receiver.state.lock();
            state.closed = true;
            state.waiting.clear();
        });
        Self { scratch, child: Mutex::new(child), link, reader: Mutex::new(Some(reader)) }
    }

    /// Opens a conversation with these params and tools.
    #[track_caller]
    pub fn open(&self, id: &str, mut params: Value, tools: impl IntoIterator<Item = Tool>) -> Chat {
        let mut specs = Vec::new();
        for Tool { spec, handler } in tools {
            self.link.state.lock().handlers.insert((id.into(), spec["name"].as_str().unwrap().into()), handler);
            specs.push(spec);
        }
        if !specs.is_empty() {
            params["tools"] = specs.into();
        }
        let chat = self.chat(id);
        chat.ok("conversation.open", params);
        chat
    }

    /// Opens a conversation on the scratch workspace, with the file tools.
    #[track_caller]
    pub fn open_files(&self, id: &str, mode: &str) -> Chat {
        self.open(id, json!({"mode": mode, "workspace": self.scratch.workspace}), [])
    }

    /// A conversation, without opening it.
    pub fn chat(&self, id: &str) -> Chat {
        Chat { id: id.into(), link: self.link.clone() }
    }

    /// The result of a method that names no conversation.
    #[track_caller]
    pub fn list(&self, method: &str, params: Value) -> Value {
        self.chat("").ok(method, params)
    }

    pub fn pid(&self) -> u32 {
        self.child.lock().id()
    }

    /// The host's child processes, but for its templates.
    pub fn workers(&self) -> Vec<u32> {
        let templates = self.templates();
        self.children().into_iter().filter(|child| !templates.contains(child)).collect()
    }

    /// A new fork has its template's name for a moment, but only the template leads their process group.
    pub fn templates(&self) -> Vec<u32> {
        let leads = |pid: &u32| {
            let pid = rustix::process::Pid::from_raw(*pid as i32);
            rustix::process::getpgid(pid).ok() == pid
        };
        self.children_named("sluice-template").into_iter().filter(leads).collect()
    }

    pub fn children_named(&self, name: &str) -> Vec<u32> {
        let is_named =
            |pid: &u32| std::fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|it| it.trim() == name);
        self.children().into_iter().filter(is_named).collect()
    }

    /// Those that it has yet to reap are among them.
    pub fn children(&self) -> Vec<u32> {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.pid())).into_iter().flatten().flatten();
        let lists = threads.filter_map(|task| std::fs::read_to_string(task.path().join("children")).ok());
        lists.collect::<String>().split_whitespace().map(|pid| pid.parse().unwrap()).collect()
    }

    /// Ends the host with SIGKILL, and takes in whatever it had written.
    pub fn kill(&self) {
        let mut child = self.child.lock();
        let _ = child.kill();
        let _ = child.wait();
        self.reader.lock().take().map(JoinHandle::join);
    }

    /// Closes the connection and waits for the host to exit.
    pub fn close(&self) -> ExitStatus {
        self.link.stdin.lock().take();
        let status = eventually("the host to exit", || self.child.lock().try_wait().unwrap());
        self.reader.lock().take().map(JoinHandle::join);
        status
    }

    /// Closes this host, unless it was killed, and starts another on the same folders.
    pub fn restart(&self) -> Self {
        self.close();
        Self::on(self.scratch.clone(), &[])
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Chat {
    /// Sends a request, adding `conversationId`.
    pub fn send(&self, method: &str, mut params: Value) -> Pending {
        if !self.id.is_empty() {
            params["conversationId"] = self.id.as_str().into();
        }
        let (sender, receiver) = mpsc::channel();
        let mut state = self.link.state.lock();
        state.last_id += 1;
        let id = state.last_id;
        if !state.closed {
            state.waiting.insert(id, sender);
        }
        drop(state);
        self.link.write(json!({"id": id, "method": method, "params": params}));
        Pending(receiver)
    }

    /// The result of a request that must succeed.
    #[track_caller]
    pub fn ok(&self, method: &str, params: Value) -> Value {
        self.send(method, params).wait()
    }

    /// The error of a request that must fail.
    #[track_caller]
    pub fn err(&self, method: &str, params: Value) -> Value {
        self.send(method, params).reply().expect_err("the request should have failed")
    }

    /// Answers the host's `tool.inspect`, `tool.undo` or `model.infer` requests. Their params come as a call's input.
    pub fn serve(&self, method: &str, handler: impl Fn(&Call) -> Result<Value, String> + Send + Sync + 'static) {
        self.link.state.lock().handlers.insert((self.id.clone(), method.into()), Arc::new(handler));
    }

    pub fn start(&self, script: &str) -> Pending {
        self.send("run_script", json!({"title": "Test", "script": script}))
    }

    /// The result of a script, whether or not it succeeds.
    #[track_caller]
    pub fn run(&self, script: &str) -> Value {
        self.start(script).wait()
    }

    /// What a script that must succeed returns.
    #[track_caller]
    pub fn value(&self, script: &str) -> Value {
        let result = self.run(script);
        assert_eq!(result["ok"], true, "{}", result["text"].as_str().unwrap());
        result["value"].clone()
    }

    /// The result of a direct call.
    #[track_caller]
    pub fn call(&self, tool: &str, input: Value) -> Value {
        self.ok("call_tool", json!({"tool": tool, "input": input}))
    }

    #[track_caller]
    pub fn turn(&self, message: &str) {
        self.ok("turn.start", json!({"message": message}));
    }

    /// The events of one type that have been pushed so far, or all of them for `""`.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let wanted = |event: &&Value| event["conversationId"] == self.id && (kind.is_empty() || event["type"] == kind);
        self.link.state.lock().events.iter().filter(wanted).cloned().collect()
    }

    /// Waits for the first event of this type that passes `test`.
    #[track_caller]
    pub fn event(&self, kind: &str, test: impl Fn(&Value) -> bool) -> Value {
        eventually(kind, || self.events(kind).into_iter().find(&test))
    }

    /// Every event in the journal, those of earlier hosts included.
    #[track_caller]
    pub fn journal(&self) -> Vec<Value> {
        self.ok("conversation.events", json!({}))["events"].as_array().unwrap().clone()
    }

    pub fn questions(&self) -> Vec<Value> {
        self.events("permission.requested")
    }

    /// Waits for the question with this index, from 0.
    #[track_caller]
    pub fn question(&self, index: usize) -> Value {
        eventually("a question", || self.questions().into_iter().nth(index))
    }

    #[track_caller]
    pub fn answer(&self, question: &Value, decision: &str) {
        self.ok("permission.respond", json!({"permissionId": question["permissionId"], "decision": decision}));
    }

    /// Gives this answer, such as `{"decision": "deny"}`, to every later question.
    pub fn answer_all(&self, answer: Value) {
        self.link.state.lock().answers.insert(self.id.clone(), answer);
    }

    /// The inputs that this tool has been invoked with, in order of arrival.
    pub fn invoked(&self, tool: &str) -> Vec<Value> {
        self.invocations().iter().filter(|call| call["tool"] == tool).map(|call| call["input"].clone()).collect()
    }

    /// The params of every `tool.invoke`, in order of arrival.
    pub fn invocations(&self) -> Vec<Value> {
        self.link.state.lock().invoked.iter().filter(|call| call["conversationId"] == self.id).cloned().collect()
    }

    /// The ids of the calls that the host has cancelled.
    pub fn cancelled(&self) -> HashSet<String> {
        self.link.state.lock().cancelled.clone()
    }
}

impl Pending {
    pub fn within(&self, time: std::time::Duration) -> Option<Reply> {
        self.0.recv_timeout(time).ok()
    }

    #[track_caller]
    pub fn reply(self) -> Reply {
        self.0.recv_timeout(PATIENCE).expect("the host should have replied")
    }

    #[track_caller]
    pub fn wait(self) -> Value {
        self.reply().expect("the request should have succeeded")
    }
}

impl Tool {
    pub fn new(spec: Value, handler: impl Fn(&Call) -> Result<Value, String> + Send + Sync + 'static) -> Self {
        Self { spec, handler: Arc::new(handler) }
    }

    /// Answers with its input.
    pub fn echo(spec: Value) -> Self {
        Self::new(spec, |call| Ok(call.input.clone()))
    }

    /// Always gives this answer.
    pub fn fixed(spec: Value, answer: Value) -> Self {
        Self::new(spec, move |_| Ok(answer.clone()))
    }

    /// Never answers, not even when it is cancelled.
    pub fn silent(spec: Value) -> Self {
        Self::new(spec, |call| {
            call.until_closed();
            Err("too late".into())
        })
    }
}

impl Call {
    /// Blocks until the host sends `tool.cancel` for this call.
    pub fn until_cancelled(&self) {
        eventually("tool.cancel", || self.link.state.lock().cancelled.contains(&self.id).then_some(()));
    }

    /// Blocks until the host has ended.
    pub fn until_closed(&self) {
        eventually("the host to end", || self.link.state.lock().closed.then_some(()));
    }

    /// Sends `tool.ask` for this call.
    pub fn ask(&self, text: &str) -> Pending {
        Chat { id: self.conversation.clone(), link: self.link.clone() }
            .send("tool.ask", json!({"callId": self.id, "text": text}))
    }

    fn serve(self, id: Value) {
        let handler = self.link.state.lock().handlers[&(self.conversation.clone(), self.tool.clone())].clone();
        self.link.write(match handler(&self) {
            Ok(result) => json!({"id": id, "result": result}),
            Err(message) => {
                let data =
                    message.strip_prefix(RETRY_AFTER).map(|it| json!({"retryAfter": it.parse::<f64>().unwrap()}));
                json!({"id": id, "error": {"code": -32000, "message": message, "data": data}})
            }
        });
    }
}

impl Link {
    fn write(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        if let Some(stdin) = self.stdin.lock().as_mut() {
            // A dead host shows up as a missing reply.
            let _ = stdin.write_all(format!("{message}\n").as_bytes());
        }
    }

    /// Never writes: the reader must not block on a host that is itself waiting to be read.
    fn receive(self: &Arc<Self>, message: Value) {
        let mut state = self.state.lock();
        let params = &message["params"];
        let text = |field: &str| params[field].as_str().unwrap().to_owned();
        match message["method"].as_str() {
            Some("event") => {
                state.events.push(params.clone());
                let answer = state.answers.get(&text("conversationId"));
                if let Some(mut answer) = answer.filter(|_| params["type"] == "permission.requested").cloned() {
                    answer["permissionId"] = params["permissionId"].clone();
                    let chat = Chat { id: text("conversationId"), link: self.clone() };
                    thread::spawn(move || chat.send("permission.respond", answer));
                }
            }
            Some("tool.invoke") => {
                state.invoked.push(params.clone());
                let (conversation, input) = (text("conversationId"), params["input"].clone());
                let call = Call { id: text("callId"), tool: text("tool"), conversation, input, link: self.clone() };
                let id = message["id"].clone();
                thread::spawn(move || call.serve(id));
            }
            // Served as a call of a tool by that name.
            Some(method @ ("script.repair" | "tool.inspect" | "tool.undo" | "model.infer")) => {
                let params =
                    json!({"conversationId": params["conversationId"], "callId": "", "tool": method, "input": params});
                drop(state);
                self.receive(json!({"id": message["id"], "method": "tool.invoke", "params": params}));
            }
            Some("tool.cancel") => drop(state.cancelled.insert(text("callId"))),
            Some(other) => panic!("the host sent {other}"),
            None => {
                let reply = message.get("result").cloned().ok_or_else(|| message["error"].clone());
                if let Some(waiting) = message["id"].as_u64().and_then(|id| state.waiting.remove(&id)) {
                    let _ = waiting.send(reply);
                }
            }
        }
    }
}
