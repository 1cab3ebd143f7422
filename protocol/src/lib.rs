//! Sluicegate's wire types and limits. There is no I/O here.
//!
//! A type that a program builds is `#[non_exhaustive]`: start from its constructor or its `Default`. The others may gain
//! fields too, so match them with `..`.
//!
//! Requests refuse unknown fields, because a misspelt `destinations` or `capabilities` would silently loosen the gate.
#![warn(missing_docs)]

mod answer;
mod callbacks;
mod check;
#[doc(hidden)]
pub mod decode;
mod event;
#[doc(hidden)]
pub mod frame;
mod ids;
mod inbox;
mod inference;
#[doc(hidden)]
pub mod json;
mod limits;
pub mod loose_json;
mod methods;
mod operations;
mod permission;
#[doc(hidden)]
pub mod plain;
mod plan;
mod question;
#[doc(hidden)]
pub mod redact;
mod report;
mod schema;
mod servers;
#[doc(hidden)]
pub mod text;
mod tool;
mod undo;
mod wording;

pub use answer::*;
pub use callbacks::*;
pub use check::*;
pub use event::*;
pub use ids::*;
pub use inbox::*;
pub use inference::*;
pub use limits::*;
pub use methods::*;
pub use operations::*;
pub use permission::*;
pub use plan::*;
pub use question::*;
pub use report::*;
pub use schema::*;
pub use servers::*;
pub use tool::*;
pub use undo::*;
pub use wording::*;

/// Makes `Display` and `FromStr` agree with an enum's name on the wire.
macro_rules! wire_names {
    ($($type:ty),*) => {$(
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }

        impl std::str::FromStr for $type {
            type Err = serde::de::value::Error;

            fn from_str(name: &str) -> Result<Self, Self::Err> {
                serde::Deserialize::deserialize(serde::de::value::StrDeserializer::new(name))
            }
        }
    )*};
}

wire_names!(ChangeOutcome, Allowed, CallDecision, ExposureVerdict, Waiting, WebhookKind, Wording);
wire_names!(Mode, Capability, Effect, Builtin, Decision, ReasonKind, Stop, RunState, ErrorCode, FailureClass);

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Tells a field that is `null` from one that is absent.
fn present<'de, T: serde::Deserialize<'de>, D: serde::Deserializer<'de>>(from: D) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}
