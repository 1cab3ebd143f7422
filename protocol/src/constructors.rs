//! Constructors for the `#[non_exhaustive]` types that only the host makes. Each takes every field that the wire
//! requires, so that none can be forgotten.

use serde_json::Value;

use crate::*;

macro_rules! constructors {
    ($($type:ident { $($field:ident: $kind:ty),* $(; $($optional:ident),*)? })*) => {$(
        #[doc(hidden)]
        impl $type {
            pub fn new($($field: $kind),*) -> Self {
                Self { $($field,)* $($($optional: Default::default(),)*)? }
            }
        }
    )*};
}

constructors! {
    Event { conversation_id: ConversationId, seq: u64, at: u64, body: EventBody }
    ScriptRun {
        run_id: RunId, tool_use_id: Option<String>, title: String, started_at: u64;
        state, script, calls, tally, progress, note, result, error, line, repair, stop, duration_ms, waiting,
        looking_ahead, cancelled, wake, settings
    }
    RunSettings { mode: Mode, builtins: Vec<Builtin>, workspace: Option<String> }
    Repair { error: String, line: Option<u32>, calls: u32; script, second_error }
    Tally { tool: String; calls, running, failed, declined, label }
    Progress { done: f64, total: Option<f64>, label: Option<String> }
    ToolCall {
        call_id: CallId, tool: String, input: String, status: CallStatus;
        run_id, step, tool_use_id, output, duration_ms, uncertain, effect, capability, code, reasons, bytes, unasked,
        unasked_because, summary, undoable
    }
    PermissionRequested {
        permission_id: PermissionId, call_id: CallId, tool_name: String, input: Value, summary: String,
        reasons: Vec<Reason>, choices: Vec<Decision>;
        destinations, upcoming, script, plan, differs, expires_at
    }
    ScriptStep { run_id: RunId, step: u32, title: String }
    PermissionResolved {
        permission_id: PermissionId, decision: Decision; limit, message, except, include, stopped, by
    }
    Taint { source: Source, tool_use_id: Option<CallId>, carried: bool; run_id }
    Source { kind: SourceKind, label: String }
    FilesChanged {
        change_set_id: CallId, tool_use_id: Option<CallId>, run_id: Option<RunId>, label: String,
        files: Vec<FileChange>
    }
    FilesRestored { change_set_id: CallId, direction: Direction, files: Vec<FileChange> }
    FileChange { path: String, kind: ChangeKind, from: Option<String> }
    Reason { kind: ReasonKind, text: String }
    Opened {
        tools: Vec<ToolDefinition>, runs: Vec<ScriptRun>, questions: Vec<PermissionRequested>, durable: bool,
        last_seq: u64; workspace_roots
    }
    RunResult { ok: bool, text: String, value: Option<Value>, run: ScriptRun; plan, wake }
    CallResult { call_id: CallId, ok: bool, value: Option<Value>, error: Option<CallError> }
    CallError { name: ErrorName, code: Option<ErrorCode>, message: String }
    LastingGrant { grant_id: String, tool: String, reasons: Vec<ReasonKind>; ahead, run_id, left, per, any_destination }
    GrantList { grants: Vec<LastingGrant> }
    ConversationList { conversations: Vec<ListedConversation>, next: Option<String> }
    ListedConversation { conversation_id: ConversationId, user_id: Option<String>, used_at: u64, questions: u64 }
    ActivityList { items: Vec<Activity>, next: Option<String> }
    Activity {
        call_id: CallId, run_id: Option<RunId>, tool: String, effect: Effect, summary: String, destinations: Vec<String>;
        conversation_id, user_id, at, outcome, allowed, by, undoable, undone
    }
    Deleted { deleted: bool }
    Responded { applied: bool }
    PersonToken { token: String, expires_at: u64 }
    Invoke { conversation_id: ConversationId, call_id: CallId, tool: String, input: Value; tool_use_id, traceparent }
    RepairRequest { conversation_id: ConversationId, run_id: RunId, title: String, script: String, error: String; tool_use_id }
    Cancel { call_id: CallId }
    ToolDefinition { name: String, description: String, input_schema: Value }
    Report {
        run_id: RunId, outcome: RunState, started_at: u64, calls: Vec<CallGroup>, uncertain: Vec<UncertainCall>;
        stop, failure_class, line, duration_ms, questions, tokens_saved, likely_cause, checks
    }
    Checks { total: u64, skipped: u64, share_skipped: f64 }
    CallGroup { tool: String, capability: Option<Capability>, decision: CallDecision; count, failed }
    UncertainCall { call_id: CallId, step: u32, tool: String }
    UndoResult { restored: Vec<Restored>, skipped: Vec<Skipped>, irreversible: Vec<Irreversible>; calls }
    UndoneCall { call_id: CallId, tool: String, step: Option<u32>, summary: String; error, uncertain }
    UndoCall {
        conversation_id: ConversationId, call_id: CallId, tool: String, input: Value, output: Value, direction: Direction
    }
    CallRestored { call_id: CallId, run_id: Option<RunId>, tool: String, direction: Direction; error, uncertain }
    PersonSaid { allowed: bool }
    Restored { path: String, action: RestoreAction, from: Option<String>, diff: Option<String> }
    Skipped { path: String, reason: String }
    Irreversible { call_id: CallId, tool: String, step: Option<u32>, uncertain: bool }
    Plan { summary: String, rows: Vec<PlanRow>, complete: bool, unusual: Vec<u32>, totals: Vec<PlanTotal> }
    PlanTotal { tool: String; calls, recipients, items, amount, currency }
    PlanRow {
        row: u32, tool: String, summary: String, input: Value, destinations: Vec<PlanDestination>, reasons: Vec<Reason>;
        group, uses, effect, amount, currency, unusual, asks_again, diff
    }
    PlanDestination { text: String, source: Option<String> }
    RowList { rows: Vec<PlanRow>, more: bool }
    PlanRead { run_id: RunId, tool: String, input: String, status: CallStatus }
    Difference { row: u32, planned: Value, fields: Vec<String> }
}
