//! The bounds on a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The bounds on a run. An operator can change each.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// Work time of a run that asks for none, tools' time included.
    #[schemars(range(min = 1, max = 86400))]
    pub seconds: u64,
    /// The most work time that a run may ask for.
    #[schemars(range(min = 1, max = 86400))]
    pub max_seconds: u64,
    /// The most time that any run may work, whatever it or its plan asks for. Waiting doesn't count.
    #[schemars(range(min = 1, max = 2592000))]
    pub wall_seconds: u64,
    /// Calls of a run that asks for no other number, refused and invalid ones included.
    #[schemars(range(min = 1))]
    pub calls: u32,
    /// The most calls that a run may ask for.
    #[schemars(range(min = 1))]
    pub max_calls: u32,
    /// A script's memory in megabytes, buffers included.
    #[schemars(range(min = 16, max = 65536))]
    pub memory_mb: usize,
    /// One message from the worker, such as the returned value.
    #[schemars(range(min = 262144, max = 268435456))]
    pub frame_bytes: usize,
    /// Calls of one run that may be running at once.
    #[schemars(range(min = 1, max = 1024))]
    pub parallel_calls: usize,
    /// Calls of `infer` in one run that may be running at once. They are counted apart from its other calls.
    #[schemars(range(min = 1, max = 1024))]
    pub parallel_inferences: u16,
    /// Inputs queued in the host. Past this the script waits.
    #[schemars(range(min = 1))]
    pub queued_bytes: usize,
    /// Characters of text for the model.
    #[schemars(range(min = 2000, max = 10000000))]
    pub text_chars: usize,
    /// Log lines in the text for the model.
    pub log_lines: usize,
    /// Characters in a script.
    #[schemars(range(min = 1))]
    pub script_chars: usize,
    /// One call's input, as JSON.
    #[schemars(range(min = 2))]
    pub input_bytes: usize,
    /// Levels of nesting in one call's input.
    #[schemars(range(min = 1, max = 200))]
    pub input_depth: usize,
    /// One tool's answer. A script gets a larger one as a `ResultRef`.
    #[schemars(range(min = 1024, max = 268435456))]
    pub answer_bytes: usize,
    /// Megabytes in one `ResultRef`.
    #[schemars(range(max = 1048576))]
    pub ref_mb: u64,
    /// How many `ResultRef`s one run may make.
    pub run_refs: usize,
    /// Megabytes in all the `ResultRef`s of one run.
    #[schemars(range(max = 1048576))]
    pub run_refs_mb: u64,
    /// Queries of `ResultRef`s at work at once, over all runs. Each may use `memory_mb`, and the rest wait.
    #[schemars(range(min = 1, max = 100000))]
    pub queries: usize,
    /// How long a tool's own question waits before it expires as a no, and any question with `durable: false`.
    #[schemars(range(min = 1, max = 2592000))]
    pub question_seconds: u64,
    /// Runs at work at once, over all conversations.
    #[schemars(range(min = 1, max = 100000))]
    pub runs: usize,
    /// Runs that may wait for their turn, over all conversations. Past this the host is busy.
    #[schemars(range(max = 1000000))]
    pub queued_runs: usize,
    /// Runs at work at once in one conversation.
    #[schemars(range(min = 1, max = 100000))]
    pub conversation_runs: usize,
    /// Runs that may wait for their turn in one conversation.
    #[schemars(range(max = 1000000))]
    pub conversation_queued_runs: usize,
    /// How long any other question waits. If only `question_seconds` is changed, this follows it.
    #[schemars(range(min = 1, max = 31536000))]
    pub durable_question_seconds: u64,
    /// How long a durable run's call waits for a backend that is away.
    #[schemars(range(min = 1, max = 31536000))]
    pub backend_seconds: u64,
    /// Megabytes of answers that are kept to replay a run. Past this it can't be parked, resumed or looked ahead in.
    #[schemars(range(max = 4096))]
    pub record_mb: u64,
    /// Runs that may be parked, over all conversations. Past this a waiting run keeps its worker and its place.
    #[schemars(range(max = 10000000))]
    pub parked_runs: usize,
    /// The longest that the host looks ahead for one question. It takes no longer than its run may, either.
    #[schemars(range(min = 1, max = 3600))]
    pub look_ahead_seconds: u64,
    /// How long a backend may take to inspect a call. Past this the person is asked.
    #[schemars(range(min = 1, max = 3600))]
    pub inspect_seconds: u64,
    /// Megabytes that scripts may `store` in one conversation.
    #[schemars(range(max = 4096))]
    pub store_mb: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            seconds: 120,
            max_seconds: 600,
            wall_seconds: 2 * 60 * 60,
            calls: 500,
            max_calls: 2_000,
            memory_mb: 256,
            frame_bytes: 2 << 20,
            parallel_calls: 8,
            parallel_inferences: 16,
            queued_bytes: 16 << 20,
            text_chars: 20_000,
            log_lines: 400,
            script_chars: 40_000,
            input_bytes: 512 << 10,
            input_depth: 128,
            answer_bytes: 8 << 20,
            ref_mb: 512,
            run_refs: 200,
            run_refs_mb: 2048,
            queries: 16,
            question_seconds: 30 * 60,
            runs: 32,
            queued_runs: 256,
            conversation_runs: 8,
            conversation_queued_runs: 32,
            durable_question_seconds: 7 * 24 * 60 * 60,
            backend_seconds: 10 * 60,
            record_mb: 64,
            parked_runs: 100_000,
            look_ahead_seconds: 600,
            inspect_seconds: 10,
            store_mb: 16,
        }
    }
}

#[doc(hidden)]
impl Limits {
    /// Calls of `console.log` that are kept, for `load` to give back.
    pub const KEPT_LOGS: usize = 50_000;

    /// How long the gate's question waits.
    pub fn question_time(&self, durable: bool) -> std::time::Duration {
        let usual = Self::default();
        let follows = self.durable_question_seconds == usual.durable_question_seconds
            && self.question_seconds != usual.question_seconds;
        let seconds = if durable && !follows { self.durable_question_seconds } else { self.question_seconds };
        std::time::Duration::from_secs(seconds)
    }

    /// The most calls that any run may make.
    pub fn most_calls(&self) -> u32 {
        self.max_calls.max(self.calls)
    }

    /// The most work time that any run may have.
    pub fn most_work(&self) -> std::time::Duration {
        std::time::Duration::from_secs(self.max_seconds.max(self.seconds))
    }

    /// What the kept logs may come to as JSON. One of them then fits in a frame.
    pub fn kept_log_bytes(&self) -> usize {
        self.frame_bytes / 4 * 3
    }
}
