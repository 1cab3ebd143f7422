//! The text of a `run_script` result.
#![expect(clippy::disallowed_methods, reason = "all that an account is given is redacted")]

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;
use sluicegate_gate::Deferred;
use sluicegate_protocol::frame::Failure;
use sluicegate_protocol::{Limits, Repair, ScriptRun, Tally, text};

use super::calls::{CallTable, Change};
use super::ending::Ending;
use super::logs::Logs;
use crate::for_model;
use crate::values::CUT;

/// Room for the headings, and for saying what was cut.
const HEADINGS: usize = 440;

/// All that is known of a run that is over, already redacted.
pub struct Account<'a> {
    pub ending: &'a Ending,
    pub run: &'a ScriptRun,
    pub calls: &'a CallTable,
    pub logs: &'a Logs,
    /// What tools said of their answers, and those answers' shapes.
    pub remarks: &'a [String],
    /// How many approved rows of each tool never ran. Their inputs may hold what only a look-ahead has read.
    pub unreached: &'a BTreeMap<String, u32>,
    pub deferred: &'a Deferred,
    pub limits: &'a Limits,
}

/// What a run's story adds to its account. A quarantine changes its own copy.
pub struct Parts<'a> {
    pub calls: Cow<'a, CallTable>,
    pub logs: Cow<'a, Logs>,
    pub remarks: Vec<String>,
}

/// The text, and what was cut from it, by the keys that it names.
pub struct Told {
    pub text: String,
    pub cut: Vec<(String, Value)>,
}

fn repaired(repair: &Repair) -> String {
    let first_line = |error: &str| error.lines().next().unwrap_or_default().to_owned();
    match &repair.second_error {
        Some(_) => "A repaired script was tried in its place, and failed too.".into(),
        None => format!("This is from a repaired script. Yours did not finish. {}", first_line(&repair.error)),
    }
}

impl Account<'_> {
    pub fn tell(&self) -> Told {
        let mut cut = Vec::new();
        let share = self.limits.text_chars / 5;
        let mut head =
            [self.failure(), self.effects()].map(|block| block.map(|block| text::clip(&block, share))).to_vec();
        head.extend([self.changes(2 * share - share / 2), self.never_ran().map(|block| text::clip(&block, share / 4))]);
        let mut foot = vec![text::clip(&self.footer(), share)];
        foot.splice(..0, self.run.repair.as_ref().map(|repair| text::clip(&repaired(repair), share)));
        foot.splice(..0, (!self.remarks.is_empty()).then(|| text::clip(&self.remarks.join("\n"), share / 2)));
        let mut returned = None;
        if let Ending::Returned { value, dropped_timers } = self.ending {
            returned = value.as_ref().map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            if *dropped_timers > 0 {
                foot.insert(
                    0,
                    format!("It ended with {} left, which will never fire.", text::count(*dropped_timers, "timer")),
                );
            }
            if returned.is_none() && self.logs.is_empty() {
                head[0] = Some("It finished without returning or logging anything. Use return to get a result.".into());
            }
        }
        let decided = [self.left_out(share / 2), self.deferred(share / 2), self.mistaken(), self.corrections(share)];
        head.insert(0, decided.into_iter().flatten().reduce(|all, next| format!("{all} {next}")));
        let fixed: usize = head.iter().flatten().chain(&foot).map(|block| block.chars().count()).sum();
        let room = self.limits.text_chars.saturating_sub(fixed + HEADINGS);
        // Logs get a third of the room, and whatever the value leaves.
        let logs = self.logged(
            room.saturating_sub(returned.as_ref().map_or(0, |value| value.chars().count())).max(room / 3),
            &mut cut,
        );
        let room = room.saturating_sub(logs.as_ref().map_or(0, |logs| logs.chars().count()));
        let returned = returned.map(|value| match text::cut(&value, room) {
            ("", 0) => "It returned an empty string.".into(),
            (whole, 0) => format!("It returned:\n{whole}"),
            (kept, more) => {
                let whole = if let Ending::Returned { value, .. } = self.ending { value.clone() } else { None };
                let way = self.keep("value", whole.into(), &mut cut);
                format!("It returned:\n{kept}\n({more} more characters not shown. {way} Return less.)")
            }
        });
        let text = head.into_iter().chain([returned, logs]).flatten().chain(foot).collect::<Vec<_>>().join("\n\n");
        Told { text, cut }
    }

    /// Adds an output to what was cut, and says how to get it back.
    fn keep(&self, name: &str, whole: Value, cut: &mut Vec<(String, Value)>) -> String {
        let id = self.run.run_id.as_str();
        let key = format!("{CUT}{}:{name}", &id[id.len().saturating_sub(6)..]);
        let way = format!("A later script gets it with `await load({key:?})`.");
        cut.push((key, whole));
        way
    }

    /// Why it failed, for its last event.
    pub fn error(&self) -> Option<String> {
        self.failure().filter(|_| !matches!(self.ending, Ending::Stopped)).map(|failure| text::clip(&failure, 2_000))
    }

    fn failure(&self) -> Option<String> {
        let limits = self.limits;
        let more = |field: &str, now: u64, most: u64| {
            if now < most { format!(", or pass \"{field}\" (at most {most})") } else { String::new() }
        };
        Some(match self.ending {
            Ending::Returned { .. } => return None,
            Ending::Threw(failure) => self.thrown(failure),
            Ending::Refused(_, why) => why.clone(),
            Ending::WorkTime(limit, running) if !running.is_empty() => format!(
                "Stopped at its time limit of {} s, while {} had not answered. A run waits for every call that it made.\nAsk for less at a time, split the work{}.",
                limit.as_secs(),
                text::list(running, 5),
                more("seconds", limit.as_secs(), limits.max_seconds)
            ),
            Ending::WorkTime(limit, _) => format!(
                "Stopped at its time limit of {} s.\nLook for an endless loop, run independent calls with Promise.all, split the work{}.",
                limit.as_secs(),
                more("seconds", limit.as_secs(), limits.max_seconds)
            ),
            Ending::WallTime => format!(
                "Stopped at its time limit of {} s in all.\nAsk the person before you run the rest.",
                limits.wall_seconds
            ),
            Ending::Calls(limit) => format!(
                "Stopped at its limit of {}.\nRun the rest separately{}.",
                text::count(*limit, "tool call"),
                more("calls", (*limit).into(), limits.max_calls.into())
            ),
            Ending::Memory => {
                format!("Stopped at its memory limit of {} MB.\nWork through the data in parts, and keep only what you need.", limits.memory_mb)
            }
            Ending::Output => {
                format!("Stopped because its output passed the limit of {} KB.\nReturn a summary, not the data.", limits.frame_bytes / 1024)
            }
            Ending::Stopped => "The person stopped it, or the turn ended. Don't run it again unless they ask.".into(),
            Ending::WorkerCrashed => {
                "The process that ran it crashed or was killed.\nVery deeply nested code can cause this; if there is none, run what is left again.".into()
            }
            Ending::WorkerMisbehaved => "The process that ran it broke the rules of its channel, and was ended. Tell the person.".into(),
            Ending::Shutdown => "The host shut down while it ran. Nobody stopped it, so you may run what is left.".into(),
            Ending::Unreplayable(why) => format!("It could not be taken up again: {why}.\nYou may run what is left."),
            Ending::HostCrashed => "The host crashed while it ran, and its logs are lost. It was not run again.".into(),
        })
    }

    /// After a repair that failed too, the error is the first script's.
    fn failed_script(&self) -> Option<&String> {
        let first = self.run.repair.as_ref().filter(|repair| repair.second_error.is_some());
        first.map_or(self.run.script.as_ref(), |repair| repair.script.as_ref())
    }

    fn thrown(&self, failure: &Failure) -> String {
        let mut said = match failure.line {
            Some(line) => format!("It failed at line {line}: {}", failure.message),
            None => format!("It failed: {}", failure.message),
        };
        let source = failure
            .line
            .zip(self.failed_script())
            .and_then(|(line, script)| script.lines().nth((line as usize).checked_sub(1)?));
        said.extend(
            source
                .map(str::trim)
                .filter(|source| !source.is_empty())
                .map(|source| format!("\n    {}", text::clip(source, 200))),
        );
        said.extend(failure.advice.as_ref().map(|advice| format!("\n{advice}")));
        said
    }

    /// Which changes happened, for a run that ended early or has a change in doubt.
    fn effects(&self) -> Option<String> {
        let (done, uncertain) = (self.calls.done(), self.calls.uncertain());
        let mut lines = Vec::new();
        if !matches!(self.ending, Ending::Returned { .. }) {
            if !done.is_empty() {
                lines.push(format!(
                    "Done before that: {}.",
                    text::list(done.iter().map(|(tool, calls)| format!("{tool} ×{}", calls.len())), 20)
                ));
            } else if uncertain.is_empty() && self.calls.count() > 0 {
                let partly = "No change succeeded, but one that failed may have done part of its work.";
                lines.push(if self.calls.began_a_change() { partly } else { "No change was made." }.into());
            }
        }
        let twice = "Cut off, and made again because the person said so. These may have happened twice";
        for (said, calls) in [("Uncertain, so check before you repeat them", uncertain), (twice, self.calls.repeated())]
        {
            let each = calls.iter().map(|(tool, call)| format!("{tool} at step {}", described(call, 100)));
            lines.extend((!calls.is_empty()).then(|| format!("{said}: {}.", text::list(each, 20))));
        }
        if self.run.cancelled > 0 {
            lines.push(format!("Cancelled before starting: {}.", text::count(self.run.cancelled, "queued call")));
        }
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    /// The changes of a run that ended early, in enough detail to do only the rest.
    fn changes(&self, room: usize) -> Option<String> {
        let done = Some(self.calls.done())
            .filter(|done| !done.is_empty() && !matches!(self.ending, Ending::Returned { .. }))?;
        let room = room / done.len();
        let lines: Vec<_> = done.iter().map(|(tool, calls)| text::clip(&changes_of(tool, calls, room), room)).collect();
        Some(lines.join("\n"))
    }

    fn left_out(&self, room: usize) -> Option<String> {
        let calls = Some(self.calls.left_out()).filter(|calls| !calls.is_empty())?;
        let (count, listed) = (text::count(calls.len(), "call"), steps(&calls, room));
        Some(format!(
            "The person's approval left out {count}, which didn't run: {listed}. Don't try another way round."
        ))
    }

    fn deferred(&self, room: usize) -> Option<String> {
        let (Deferred { calls, lost }, come_to) = (self.deferred, self.calls.deferred());
        let mut said = Vec::new();
        if !calls.is_empty() {
            said.push(format!(
                "Deferred, to run by themselves if they get a yes: {}{}. Don't make them again. You will be told how they ended in a later turn.",
                for_model::tallied(calls.iter().map(|call| call.tool.as_str())),
                if lost.is_empty() { format!(", from {}", steps(&come_to, room)) } else { String::new() }
            ));
        } else if lost.is_empty() && !come_to.is_empty() {
            said.push(format!("What was deferred has ended with this run, and won't run: {}.", steps(&come_to, room)));
        }
        if !lost.is_empty() {
            said.push(format!(
                "Not run, and not kept for later, because the script works them out from answers that haven't come: {}.",
                for_model::tallied(lost.iter().map(String::as_str))
            ));
        }
        (!said.is_empty()).then(|| said.join(" "))
    }

    fn mistaken(&self) -> Option<String> {
        let said = |calls| {
            format!(
                "The script was given made-up answers for {calls}, so its own result and logs don't know of this, \
                and what it stored afterwards was dropped."
            )
        };
        let is_in_doubt = self.calls.passed_over_in_doubt();
        self.calls
            .passed_over()
            .then(|| said(if is_in_doubt { "the calls that were left out or are uncertain" } else { "them" }))
    }

    fn corrections(&self, room: usize) -> Option<String> {
        let all: Vec<_> = self.calls.corrections().collect();
        let chars = (room / all.len().max(1)).max(200);
        let each: Vec<_> =
            all.iter().map(|(step, said)| format!("Step {step}: {}.", text::clip(said, chars))).collect();
        let shown = fitting(each.iter().map(String::len), room).max(1);
        let more = (each.len() > shown).then(|| format!(" {} more were corrected.", each.len() - shown));
        let listed = each.get(..shown)?.join(" ");
        Some(format!("{listed}{} The script's own result may have the old values.", more.unwrap_or_default()))
    }

    fn never_ran(&self) -> Option<String> {
        let rows = text::list(self.unreached.iter().map(|(tool, count)| format!("{tool} ×{count}")), 20);
        (!self.unreached.is_empty()).then(|| format!("Approved, but never run: {rows}. That yes ended with this run."))
    }

    fn logged(&self, mut room: usize, cut: &mut Vec<(String, Value)>) -> Option<String> {
        let (mut said, mut lines, mut chars_left) = (String::from("It logged:"), self.logs.lines(), 0);
        for _ in 0..self.limits.log_lines {
            let Some(line) = (room > 0).then(|| lines.next()).flatten() else { break };
            let kept;
            (kept, chars_left) = text::cut(line, room);
            said.extend(["\n", kept]);
            room = room.saturating_sub(kept.chars().count() + 1);
        }
        let (lines_left, Logs { cut: lost_chars, omitted, .. }) = (lines.count(), self.logs);
        let (is_kept, mut notice) = (chars_left + lines_left > 0, Vec::new());
        let chars_left = chars_left + if lines_left == 0 { *lost_chars } else { 0 };
        said.extend((chars_left > 0).then(|| format!("… ({chars_left} more characters)")));
        let lines_left = omitted.saturating_add(lines_left);
        notice.extend((lines_left > 0).then(|| format!("{} not shown.", text::count(lines_left, "more line"))));
        notice.extend(is_kept.then(|| self.keep("logs", self.logs.text().into(), cut)));
        notice.extend((is_kept && (*omitted > 0 || *lost_chars > 0)).then(|| "Its end was too much to keep.".into()));
        said.extend((!notice.is_empty()).then(|| format!("\n({})", notice.join(" "))));
        (!self.logs.is_empty()).then_some(said)
    }

    fn footer(&self) -> String {
        let each = |tally: &Tally| {
            let faults: Vec<_> =
                self.calls.faults(&tally.tool).map(|(count, what)| format!("{count} {what}")).collect();
            let faults = if faults.is_empty() { String::new() } else { format!(" ({})", faults.join(", ")) };
            format!("{} ×{}{faults}", tally.tool, tally.calls)
        };
        let took = self.run.duration_ms.map(|ms| format!(" in {:.1} s", ms as f64 / 1000.0)).unwrap_or_default();
        match self.calls.count() {
            0 => format!("No tool calls{took}."),
            calls => format!(
                "{}{took}: {}.",
                text::count(calls, "tool call"),
                text::list(self.run.tally.iter().map(each), 8)
            ),
        }
    }
}

/// Every call with what it acted on or, if that is too long, every step and the last few calls.
fn changes_of(tool: &str, calls: &[Change], room: usize) -> String {
    let listed = |chars| calls.iter().map(|call| described(call, chars)).collect::<Vec<_>>();
    let mut whole = [300, 100, 40]
        .into_iter()
        .map(|chars| format!("The steps of {tool} that were done: {}.", listed(chars).join(", ")));
    whole.find(|line| line.chars().count() <= room).unwrap_or_else(|| {
        let (steps, listed) =
            (format!("The steps of {tool} that were done: {}. The last:", ranges(calls)), listed(100));
        let fitting = fitting(listed.iter().rev().map(String::len), room.saturating_sub(steps.len() + 2));
        format!("{steps} {}.", listed[listed.len() - fitting.max(1)..].join(", "))
    })
}

/// As many of these calls as fit in `room`, beside a few sentences.
fn steps(calls: &[(&str, Change)], room: usize) -> String {
    let calls: Vec<_> = calls.iter().map(|(tool, call)| format!("{tool} at step {}", described(call, 100))).collect();
    text::list(&calls, fitting(calls.iter().map(String::len), room.saturating_sub(400)).max(1))
}

fn described(call: &Change, chars: usize) -> String {
    match call.subject.filter(|subject| *subject != "{}") {
        Some(subject) => format!("{} ({})", call.step, text::clip(subject, chars)),
        None => call.step.to_string(),
    }
}

/// "2 to 40, 43".
fn ranges(calls: &[Change]) -> String {
    let range = |run: &[Change]| match run {
        [first, .., last] => format!("{} to {}", first.step, last.step),
        _ => run[0].step.to_string(),
    };
    text::list(calls.chunk_by(|one, next| one.step + 1 == next.step).map(range), 100)
}

/// How many items of these lengths fit in `room`, with a comma after each.
fn fitting(lengths: impl Iterator<Item = usize>, room: usize) -> usize {
    lengths.scan(room, |room, length| room.checked_sub(length + 2).map(|left| *room = left)).count()
}
