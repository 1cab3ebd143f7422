//! Checks a conversation's tools without calling any: for probable mistakes, and for what a hijacked model could do.

mod exposure;
mod fields;
mod findings;
mod name;

use std::sync::Arc;

use sluicegate_protocol::{Finding, ToolCheck, ToolSpec};

use crate::{History, Origin, Policy, Profile};

/// Of the `history`, only the grants count.
pub fn check_tools<'a>(
    policy: &Policy,
    history: &History,
    tools: impl IntoIterator<Item = (&'a ToolSpec, &'a Arc<Profile>)>,
) -> ToolCheck {
    let hijacked = exposure::hijacked(history);
    let mut found = Vec::new();
    let mut exposure = Vec::new();
    for (spec, tool) in tools {
        let fields = fields::of(spec);
        if matches!(tool.origin, Origin::Backend | Origin::Upstream) {
            let texts = findings::of(spec, tool, &fields).into_iter();
            found.extend(texts.map(|text| Finding::new(spec.name.clone(), policy.redactor.text(&text))));
        }
        exposure.push(exposure::of(policy, &hijacked, spec, tool, &fields));
    }
    ToolCheck::new(found, exposure)
}
