//! The results that an MCP client's model reads.

use rmcp::model::{CallToolResult, ContentBlock};
use sluicegate_protocol::text;
use sluicegate_scripts::{showable, take_images};

use super::offer::WAIT;
use super::run::{McpRun, Unheard};

pub const NOT_REPEATED: &str = "This call has the same script, so it was not run: it would make those changes again. \
    Run only what is left, or send it once more if you do want all of it repeated.";
pub const NOT_THE_APP: &str = "This tool is only for the card that the person sees, and nothing was done. Only the \
    person can answer a question.";
const TOO_GRAVE_FOR_APP: &str = "A call that pays money or needs a role can't be allowed in the card that this MCP \
    client shows, and the client can't ask in another way. Don't retry. Tell the person to restart `sluicegate mcp` \
    with --listen and answer in the console.";
const WHAT_TO_CHANGE: &str = "Don't retry. Tell the person to restart `sluicegate mcp` with --listen and answer in the \
    console, or to let such calls through with --trust SERVER (for a server's reads), --preset, --mode or --grant. While \
    mcp.assume_tainted is on, as it is by default, only reads and reversible writes can be let through.";

pub fn failure(text: impl Into<String>) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}

/// The value is in the text. As `structuredContent` it would pass the limit on the model's text, and some clients
/// would then drop the logs and the images.
pub fn finished(run: &McpRun) -> Option<CallToolResult> {
    let result = match run.outcome.as_ref()? {
        Ok(result) => result,
        Err(why) => return Some(failure(why)),
    };
    let advice = run.unheard.filter(|_| run.was_declined).map(advice);
    let text = advice.map_or_else(|| result.text.clone(), |advice| format!("{}\n\n{advice}", result.text));
    let (images, notice) = showable(take_images(&mut result.value.clone().unwrap_or_default()));
    let text = notice.map_or_else(|| text.clone(), |notice| format!("{text}\n{notice}"));
    let images = images.into_iter().map(|image| ContentBlock::image(image.data, image.mime_type));
    let content = [ContentBlock::text(text)].into_iter().chain(images).collect();
    Some(if result.ok { CallToolResult::success(content) } else { CallToolResult::error(content) })
}

fn advice(unheard: Unheard) -> String {
    let why = match unheard {
        Unheard::CannotAsk => {
            "A call needed the person's yes, and this MCP client can't ask them: it has no elicitation."
        }
        Unheard::Dismissed => {
            "A call needed the person's yes, and this MCP client closed the question without an answer. A client \
             that runs headless does that without showing it."
        }
        Unheard::NoDecision => {
            "This MCP client accepted a question without choosing an answer, which counts as a no. Some clients do \
             that without showing it."
        }
        Unheard::TooGraveForApp => return TOO_GRAVE_FOR_APP.to_owned(),
    };
    format!("{why} {WHAT_TO_CHANGE}")
}

/// For a call that returns at its question, so that the client draws the app.
pub fn asked_in_app(id: &str, needs_console: bool) -> CallToolResult {
    let place = if needs_console { "in Sluicegate's console" } else { "in the card that this chat shows them" };
    CallToolResult::success(vec![ContentBlock::text(format!(
        "The script isn't finished: it waits for the person to answer {place}. You can't answer for them, and mustn't \
         run it again. Tell them so, and end your turn. Once they have answered, call {WAIT} with {{\"run\": \"{id}\"}} \
         for its result."
    ))])
}

/// What the app tells the model. A client shows it as the person's message, so it holds no word of a script or a tool.
pub fn question_over(id: &str) -> String {
    format!("The script's question is no longer open. Call {WAIT} with {{\"run\": \"{id}\"}} to see what came of it.")
}

/// `run` is absent while another request follows it.
pub fn still_going(id: &str, run: Option<&McpRun>) -> CallToolResult {
    let latest = run.and_then(|run| run.latest.as_ref());
    let so_far = latest.map(|run| format!(" It has made {} so far.", text::count(run.calls, "tool call")));
    let waits = run.and_then(McpRun::question_number).map(|_| " It is waiting for the person's answer.");
    CallToolResult::success(vec![ContentBlock::text(format!(
        "The script is still running.{}{} Don't run it again: call {WAIT} with {{\"run\": \"{id}\"}} for its result.",
        so_far.unwrap_or_default(),
        waits.unwrap_or_default()
    ))])
}

/// For a run that a shutdown has left for the next process. `id` is absent where there is no tool to wait with.
pub fn saved(id: Option<&str>) -> String {
    let how = id.map_or("send this same call again".into(), |id| format!("call {WAIT} with {{\"run\": \"{id}\"}}"));
    format!("Sluicegate is shutting down, and has saved the script. When it is back, {how} to go on from there.")
}

/// What a run that never got to give its result did.
pub fn cancelled(run: &McpRun, was_abandoned: bool) -> String {
    let title = run.latest.as_ref().map(|run| format!(" {:?}", run.title)).unwrap_or_default();
    let why = match was_abandoned {
        true => "was stopped, because nobody came back for its result",
        false => "was cancelled, by the person or by this client's time limit, before you got its result",
    };
    let account = run.outcome.iter().map(|outcome| outcome.as_ref().map_or_else(String::as_str, |it| it.text.as_str()));
    format!("Your earlier script{title} {why}. This is what it did:\n{}", account.collect::<String>())
}

/// `result`, with `news` at the start of its text.
pub fn after(news: &[String], mut result: CallToolResult) -> CallToolResult {
    if let Some(ContentBlock::Text(first)) = result.content.first_mut().filter(|_| !news.is_empty()) {
        first.text = format!("{}\n\nNow this call's own result:\n{}", news.join("\n\n"), first.text);
    }
    result
}
