//! The method table, and the JSON Schema that clients' types are generated from.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::*;

macro_rules! methods {
    ($($variant:ident $name:literal $params:ty => $result:ty,)*) => {
        /// The methods, on every transport.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[doc(hidden)]
        pub enum Method {
            $($variant,)*
        }

        impl Method {
            /// Every method.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its name on the wire.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        /// The JSON Schema of everything on the wire.
        #[doc(hidden)]
        pub fn wire_schema() -> Value {
            let mut types = SchemaSettings::draft2020_12().into_generator();
            let mut methods = Map::new();
            $(methods.insert(
                $name.to_owned(),
                json!({ "params": types.subschema_for::<$params>(), "result": types.subschema_for::<$result>() }),
            );)*
            json!({
                "$schema": "https://json-schema.org/draft/2020-12/schema",
                "title": "Sluicegate",
                "description": "Every method's params also hold conversationId, except for ping, conversation.list, activity.list, permission.list and grant.list.",
                "methods": methods,
                "fromHost": {
                    "event": types.subschema_for::<Event>(),
                    "tool.invoke": types.subschema_for::<Invoke>(),
                    "tool.cancel": types.subschema_for::<Cancel>(),
                    "tool.inspect": types.subschema_for::<Invoke>(),
                    "tool.inspect.result": types.subschema_for::<Inspection>(),
                    "tool.undo": types.subschema_for::<UndoCall>(),
                    "tool.undo.result": types.subschema_for::<CallUndone>(),
                    "model.infer": types.subschema_for::<Infer>(),
                    "model.infer.result": types.subschema_for::<Inferred>(),
                    "script.repair": types.subschema_for::<RepairRequest>(),
                    "script.repair.result": types.subschema_for::<Repaired>(),
                },
                "webhook": types.subschema_for::<Webhook>(),
                "wording": Wording::ALL.iter().map(|it| (it.to_string(), it.template().into())).collect::<Map<_, _>>(),
                "duringInvoke": {
                    "backend.leave": types.subschema_for::<Leave>(),
                    "backend.leave.result": types.subschema_for::<Empty>(),
                    "tool.ask": types.subschema_for::<AskPerson>(),
                    "tool.ask.result": types.subschema_for::<PersonSaid>(),
                },
                "$defs": types.take_definitions(true),
            })
        }
    };
}

methods! {
    Open "conversation.open" Open => Opened,
    Taint "conversation.taint" ReportTaint => Empty,
    Check "conversation.check" Empty => ToolCheck,
    Events "conversation.events" ListEvents => EventList,
    Reveal "conversation.reveal" Reveal => Reveal,
    ListConversations "conversation.list" ListConversations => ConversationList,
    Release "conversation.release" Empty => Empty,
    Delete "conversation.delete" Empty => Deleted,
    ListActivity "activity.list" ListActivity => ActivityList,
    TurnStart "turn.start" TurnStart => TurnStarted,
    TurnEnd "turn.end" Empty => Empty,
    RunScript "run_script" RunScript => RunResult,
    CallTool "call_tool" CallTool => CallResult,
    Respond "permission.respond" Respond => Responded,
    Plan "permission.plan" ListRows => RowList,
    ListQuestions "permission.list" ListQuestions => QuestionList,
    ListGrants "grant.list" ListGrants => GrantList,
    WithdrawGrant "grant.withdraw" GrantRef => Empty,
    Stop "run.stop" StopJob => Empty,
    Undo "run.undo" Undo => UndoResult,
    Outcome "run.outcome" RunOutcome => Empty,
    Explain "run.explain" RunRef => Report,
    CreateToken "token.create" CreateToken => PersonToken,
    Ping "ping" Empty => Empty,
}
