//! The console and the `<script-story>` component, embedded so that the binary can serve them.

/// One file to serve.
#[derive(Clone, Copy, Debug)]
pub struct Asset {
    /// Its path on the server. `/` is the console.
    pub path: &'static str,
    pub content_type: &'static str,
    pub body: &'static str,
}

/// The policy to serve every asset with: nothing inline, nothing from elsewhere, no markup made from strings, and
/// no framing, since a frame could trick the person into pressing Allow.
pub const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! asset {
    ($path:literal, $content_type:expr) => {
        Asset { path: $path, content_type: $content_type, body: include_str!(concat!("../web", $path)) }
    };
}

/// Every file that the console loads.
pub const ASSETS: &[Asset] = &[
    Asset { path: "/", content_type: "text/html; charset=utf-8", body: include_str!("../web/console/index.html") },
    asset!("/console/console.css", "text/css; charset=utf-8"),
    asset!("/console/icon.svg", "image/svg+xml"),
    asset!("/console/composer.js", SCRIPT),
    asset!("/console/conversations.js", SCRIPT),
    asset!("/console/link.js", SCRIPT),
    asset!("/console/main.js", SCRIPT),
    asset!("/console/page.js", SCRIPT),
    asset!("/src/activity.js", SCRIPT),
    asset!("/src/answer.js", SCRIPT),
    asset!("/src/calls.js", SCRIPT),
    asset!("/src/card.js", SCRIPT),
    asset!("/src/checklist.js", SCRIPT),
    asset!("/src/connect.js", SCRIPT),
    asset!("/src/conversation.js", SCRIPT),
    asset!("/src/direct.js", SCRIPT),
    asset!("/src/dom.js", SCRIPT),
    asset!("/src/editor.js", SCRIPT),
    asset!("/src/element.js", SCRIPT),
    asset!("/src/fold.js", SCRIPT),
    asset!("/src/grants.js", SCRIPT),
    asset!("/src/highlight.js", SCRIPT),
    asset!("/src/index.js", SCRIPT),
    asset!("/src/input.js", SCRIPT),
    asset!("/src/json.js", SCRIPT),
    asset!("/src/parts.js", SCRIPT),
    asset!("/src/pieces.js", SCRIPT),
    asset!("/src/plan.js", SCRIPT),
    asset!("/src/question.js", SCRIPT),
    asset!("/src/record.js", SCRIPT),
    asset!("/src/rows.js", SCRIPT),
    asset!("/src/sourced.js", SCRIPT),
    asset!("/src/styles.js", SCRIPT),
    asset!("/src/ticks.js", SCRIPT),
    asset!("/src/undo.js", SCRIPT),
    asset!("/src/words.js", SCRIPT),
];
