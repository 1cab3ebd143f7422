//! Takes a call through the gate, and records it as started.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::value::RawValue;
use sluicegate_gate::{Call, Foresight, Origin, Question, QuotaUse, Retry, RunScope, Unasked, records};
use sluicegate_journal::{Committed, Outcome, Record, Write, now};
use sluicegate_protocol::{Activity, Effect, ErrorCode, Phrase, UnaskedBecause};
use tokio::sync::watch;

use super::change_lock::ChangeGuard;
use super::check::{Valid, correction_key, with_inspection};
use super::execute::{Permitted, execute};
use super::inspect::is_inspected;
use super::planning::{self, Planning};
use super::queue::Event;
use super::quotas;
use super::start_order::Turn;
use super::{CallEvent, CallScope, Checked, Delivered, Request, Settled};
use crate::asker::Asker;
use crate::for_model;
use crate::gatekeeper::{Ruling, Start};
use crate::questions::{Reply, kinds};
use crate::tasks::{Done, Task};
use crate::tool::BoxFuture;
use crate::toolbox::STORE_TOOL;

pub async fn judge(scope: Arc<CallScope>, request: Request, checked: Arc<Checked>) -> Done<CallEvent> {
    let asks = |wants_plan| Done(Event::Asks { step: request.step, wants_plan }, None);
    match rule(&scope, &request, &checked, None).await {
        Ok(done) => done,
        Err(Open::Question(question)) => asks(question.wants_plan()),
        Err(Open::LookAhead) => asks(true),
    }
}

/// Why a call is neither settled nor started.
pub enum Open {
    Question(Box<Question>),
    LookAhead,
}

/// Settles the call or starts it, if the gate can say. `later_row` is why to ask about it if nothing else is.
pub async fn rule(
    scope: &Arc<CallScope>,
    request: &Request,
    checked: &Checked,
    later_row: Option<Phrase>,
) -> Result<Done<CallEvent>, Open> {
    let is_declined = request.past.reply.as_ref().is_some_and(|reply| reply.is_no())
        || planning::holding_passed_row(scope, request).is_some();
    let Some(change) = checked.valid.as_ref().ok().filter(|_| checked.call.is_change() && !is_declined) else {
        return decide(scope, request, checked, later_row, None).await;
    };
    let is_inspected = is_inspected(scope, &change.tool);
    // Without the guard it has been cancelled, and goes no further than `prepare`.
    let guard = scope.cancel.run_until_cancelled(scope.context.changes.acquire(is_inspected)).await;
    if !is_inspected || guard.is_none() {
        return decide(scope, request, checked, later_row, guard).await;
    }
    match Box::pin(with_inspection(scope, &checked.call, change)).await {
        Some(checked) => decide(scope, request, &checked, later_row, guard.filter(|_| checked.call.is_change())).await,
        None => Ok(Done(scope.backend_away(request.step), None)),
    }
}

/// A change that is permitted keeps its `guard` until it has run.
async fn decide(
    scope: &Arc<CallScope>,
    request: &Request,
    checked: &Checked,
    later_row: Option<Phrase>,
    guard: Option<ChangeGuard>,
) -> Result<Done<CallEvent>, Open> {
    let (context, step, past) = (&scope.context, request.step, &request.past);
    let (mut shown, name) = (checked.call.clone(), &checked.call.tool);
    let settled = |settled| Ok(Done(Event::Settled { step, settled: Box::new(settled) }, None));
    let failed =
        |code, message: &str| settled(Settled::failed(checked.call.clone(), past, &context.redactor, code, message));
    let declined = |call: &sluicegate_journal::Call, message: &str, reasons, unasked| {
        // Only with nobody there is the model told the gate's reasons, which may quote the input.
        if let Some(run) = scope.run.as_ref().filter(|_| unasked != Some(UnaskedBecause::Unattended)) {
            context.gate.clear(&run.id, message);
        }
        let declined = |message| Outcome::Declined { message, reasons, unasked, uncertain: past.is_in_doubt() };
        Settled::unanswered(call.clone(), &context.redactor, message, declined)
    };
    let is_void = |reply: &Reply| {
        let now = checked.valid.as_ref().map(|valid| valid.tool.profile().declaration.to_string());
        !reply.is_no()
            && reply.asked.terms.may_omit_declaration()
            && now.is_ok_and(|now| now != reply.asked.declaration)
    };
    let reply = past.reply.as_deref().filter(|reply| !is_void(reply));
    let said_no = |reply: &Reply, passed_over| {
        let message = for_model::declined(name, reply.answer.decision, reply.message.as_deref(), past.is_in_doubt());
        // Its tool may be away by now, and what it was taken to be when it started still holds.
        let call = past.started.as_ref().unwrap_or(&checked.call);
        declined(call, &message, kinds(&reply.asked.request.reasons), passed_over)
    };
    let planned_run = scope.run.as_ref().filter(|run| run.planning.is_some()).map(|run| &run.id);
    if let Some((run, reply)) = planned_run.zip(reply) {
        context.gate.decide(run, &reply.asked.terms, &reply.answer);
        reply.message.iter().for_each(|reason| context.gate.clear(run, &for_model::their_reason(reason)));
    }
    // A script that is mistaken about what it did mustn't tell a later one so.
    if name == STORE_TOOL && planned_run.is_some_and(|run| context.gate.read(|history| history.has_passed_over(run))) {
        let nothing = Delivered::Value(RawValue::NULL.to_owned().into());
        let dropped = declined(&shown, for_model::NOT_STORED, Vec::new(), Some(UnaskedBecause::PassedOver));
        return settled(Settled { result: Ok(nothing), ..dropped });
    }
    let valid = match (&checked.valid, reply) {
        (Ok(valid), _) => valid,
        (Err(_), Some(reply)) if reply.is_no() => return settled(said_no(reply, None)),
        (Err(invalid), _) => return failed(invalid.code, &invalid.message),
    };
    let has_changed = has_changed(request, valid);
    let retry = retry(scope, request, valid, has_changed).await;
    let has_changed = has_changed && retry.is_some() || past.reply.is_some() && reply.is_none();
    let Some(mut call) = prepare(scope, step, valid).await.map(|call| Call { retry, has_changed, ..call }) else {
        return failed(ErrorCode::Failed, &for_model::cancelled(name));
    };
    if let Some((run, why)) = call.run.as_mut().zip(later_row) {
        run.foresight = Foresight::LaterRowAsks(why);
    }
    shown.subject = shown.is_change().then(|| call.subject(&context.redactor));
    let is_listed_alone = shown.is_change() && (scope.run.is_none() || valid.tool.spec().undo == Some(true));
    shown.summary =
        if is_listed_alone { Some(call.summary(&context.redactor)) } else { call.backends_summary(&context.redactor) };
    shown.basis = Some(call.basis());
    shown.repeated = retry == Some(Retry::MayRepeat) || past.started.as_ref().is_some_and(|started| started.repeated);
    let must_be_on_disk = shown.is_unrepeatable();
    // A read that is redirected, or made again, has started once already.
    let is_new = must_be_on_disk
        || past.started.as_ref().is_none_or(|started| started.retry_at.is_some())
        || past.redirects == 0 && retry.is_none();
    // One that waited for a rate limit is still the same attempt.
    let was_put_off = retry.is_some() && past.started.as_ref().is_some_and(|started| started.retry_at.is_some());
    let change = shown.declared.filter(|_| shown.is_change() && !was_put_off).map(|declared| {
        let (run, redactor) = (shown.place.as_ref().map(|place| place.run.clone()), &context.redactor);
        let (summary, destinations) = (call.summary(redactor), call.destination_texts(redactor));
        Box::new(Activity {
            call_id: shown.id.clone(),
            run_id: run,
            tool: name.clone(),
            effect: declared.effect,
            summary,
            destinations,
            edited: shown.edited,
            edited_by: shown.edited_by.clone(),
            ..Default::default()
        })
    });
    let edits_records = matches!(call.tool.effect, Effect::Write | Effect::Delete)
        && call.tool.origin != Origin::Builtin
        && scope.toolbox().is_ok_and(|toolbox| toolbox.has_undo);
    let records = edits_records
        .then(|| Write::ChangedRecords(shown.id.clone(), records::named_by(&context.gate.owner(), name, &call.input)));
    let start = Start {
        change,
        records,
        record: is_new.then(|| scope.write(Record::CallStarted(shown.clone()))),
        must_be_on_disk,
    };
    let quotable = call.inspections_words().map(|words| (call.clone(), words));
    let answered = reply.map(|reply| (&reply.asked.terms, &reply.answer));
    let reserved = match quotas::reserve(scope, &shown.id, &mut call, answered).await {
        Ok(reserved) => reserved,
        Err(error) => return failed(ErrorCode::Failed, &for_model::unrecorded(name, &error)),
    };
    let ruling = context.gate.judge(scope.kept(), call, answered, start);
    if !reserved.is_empty() && !matches!(ruling, Ruling::Allow(..)) {
        context.store.release_quotas(&shown.id, &reserved).await.ok();
    }
    // These two pass on what the inspection said.
    if let (Ruling::Refuse(_) | Ruling::Decline(_, Unasked::Unattended), Some((call, words))) = (&ruling, quotable)
        && let Err(error) = context.gate.observe_quote(&call, &words, &scope.job).await
    {
        return failed(ErrorCode::Failed, &for_model::unrecorded(name, &error));
    }
    match ruling {
        Ruling::Allow(permit, on_disk) => {
            let turn = scope.start_order.join();
            let shown = past.started.clone().filter(|_| !is_new).unwrap_or(shown);
            let tool = valid.tool.clone();
            let is_in_doubt =
                retry == Some(Retry::MayRepeat) || past.is_in_doubt() && !tool.tool().only_changes_files();
            let permit = Arc::new(permit);
            let asker = Asker::new(scope.audience(step, &permit));
            let waits = asker.waits();
            let mut permitted = Permitted::new(permit, tool, shown.clone(), request, asker);
            permitted.is_in_doubt = is_in_doubt;
            let running =
                start_once_stored(scope.clone(), permitted, turn, on_disk, reserved).inspect(move |_| drop(guard));
            let running = watch_waits(step, running.boxed(), waits);
            Ok(Done(Event::Permitted { step, call: shown }, Some(running)))
        }
        Ruling::Ask(question) => Err(Open::Question(Box::new(question))),
        Ruling::LookAhead => Err(Open::LookAhead),
        Ruling::Correct(correction) => {
            let run = scope.run.as_ref().map(|run| run.id.clone());
            context.gate.correct(run, correction_key(&shown.id, shown.hash.unwrap_or_default()), correction);
            Ok(Done(Event::Corrected { step }, None))
        }
        Ruling::Decline(question, why) => {
            shown.deferred = question.is_deferred() && why != Unasked::AfterNo;
            let because = match why {
                Unasked::Excepted => UnaskedBecause::Excepted,
                Unasked::PassedOver { .. } => UnaskedBecause::PassedOver,
                Unasked::AfterNo => UnaskedBecause::AfterNo,
                Unasked::DeniedTooOften => UnaskedBecause::DeniedTooOften,
                Unasked::Unattended => UnaskedBecause::Unattended,
            };
            let mut declined = match reply.filter(|reply| reply.is_no()) {
                Some(no) => said_no(no, Some(because).filter(|it| *it == UnaskedBecause::PassedOver)),
                None => {
                    declined(&shown, &for_model::unasked(&question, &why), kinds(question.reasons()), Some(because))
                }
            };
            if let Unasked::PassedOver { row } = why {
                let call = question.call();
                if let Some(expected) = call.expected_answer()
                    && let Err(error) = context.gate.observe_quote(call, expected, &scope.job).await
                {
                    return failed(ErrorCode::Failed, &for_model::unrecorded(name, &error));
                }
                declined.result = Ok(planning::pass_over(scope, row, &valid.tool, call));
            }
            settled(declined)
        }
        Ruling::Refuse(refusal) => failed(ErrorCode::Refused, &refusal.text),
        Ruling::No => settled(said_no(reply.expect("only an answer can be a no"), None)),
    }
}

/// The gate goes on to the next call meanwhile, so that changes which are ready together share one commit.
async fn start_once_stored(
    scope: Arc<CallScope>,
    permitted: Permitted,
    turn: impl Future<Output = Turn>,
    stored: Option<Committed>,
    reserved: Vec<QuotaUse>,
) -> CallEvent {
    let turn = turn.await;
    if let Some(stored) = stored
        && let Err(error) = stored.await
    {
        scope.context.gate.not_made(&permitted.permit);
        return permitted.not_started(&scope, &for_model::unrecorded(&permitted.call.tool, &error));
    }
    let counted = (!reserved.is_empty() && !permitted.is_in_doubt).then(|| permitted.call.id.clone());
    let event = execute(scope.clone(), permitted, Some(turn)).await;
    // It is counted again if it is made again.
    if let (Some(call), Event::PutOff { .. }) = (counted, &event) {
        scope.context.store.release_quotas(&call, &reserved).await.ok();
    }
    event
}

/// Tells the queue whenever a running call begins or ends a wait for the person.
fn watch_waits(step: u32, mut call: BoxFuture<'static, CallEvent>, mut waits: watch::Receiver<u32>) -> Task<CallEvent> {
    Box::pin(async move {
        tokio::select! {
            biased;
            event = &mut call => Done(event, None),
            Ok(()) = waits.changed() => {
                let is_waiting = *waits.borrow_and_update() > 0;
                Done(Event::ToolWaits { step, is_waiting }, Some(watch_waits(step, call, waits)))
            }
        }
    })
}

/// The call as the gate takes it, with its paths resolved and its commands parsed. Nothing if it is cancelled first.
pub async fn prepare(scope: &CallScope, step: u32, valid: &Valid) -> Option<Call> {
    let Valid { tool, input, inspected, correction } = valid;
    let mut call = Call::new(tool.profile().clone(), input.clone(), now());
    (call.inspected, call.correction) = (inspected.clone(), correction.clone());
    call.run = scope.run.as_ref().map(|run| RunScope {
        id: run.id.clone(),
        step,
        capabilities: run.capabilities.clone(),
        foresight: scope.planning().map_or(Foresight::Off, Planning::foresight),
        is_deferred: run.deferred_from.is_some(),
    });
    let paths = tool.profile().paths(input);
    if paths.is_empty() && !call.has_commands() && tool.origin() != Origin::Builtin {
        return Some(call).filter(|_| !scope.cancel.is_cancelled());
    }
    let (policy, workspace, tool) = (scope.context.gate.policy(scope.kept()), scope.workspace.clone(), tool.clone());
    let may_read_unwritten = tool.spec().name == "Read"
        && call.run.as_ref().is_some_and(|run| scope.context.gate.read(|history| history.has_passed_over(&run.id)));
    let examine = move || {
        let footprint = workspace.as_ref().map(|it| tool.tool().footprint(&call.input, it)).unwrap_or_default();
        // Any other tool reads the real disk, whatever a look-ahead has rehearsed.
        let resolve = |path: &String| match workspace.as_ref().filter(|_| tool.origin() == Origin::Builtin) {
            Some(workspace) => workspace.resolve(path, policy.home.as_deref()),
            None => sluicegate_workspace::resolve(path, policy.workspace.as_deref(), policy.home.as_deref()),
        };
        call.places = paths.iter().flat_map(resolve).collect();
        if let Some(workspace) = workspace.as_ref().filter(|_| may_read_unwritten || tool.tool().only_changes_files()) {
            call.contents = call.places.iter().map(|place| workspace.content_hash(place)).collect();
        }
        call.places.extend(footprint.places);
        let readings = paths.iter().flat_map(|path| tool.tool().readings(path));
        let mut known: HashSet<_> = call.places.iter().cloned().collect();
        let others = readings.flat_map(|path| resolve(&path.to_string_lossy().into_owned()));
        call.places.extend(others.filter(|place| known.insert(place.clone())));
        call.irreversible = footprint.irreversible;
        call.check_commands(&policy);
        call
    };
    let examined = scope.cancel.run_until_cancelled(tokio::task::spawn_blocking(examine)).await?;
    Some(examined.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic())))
}

/// Whether a call that was cut off now has another declaration or inspection than it was permitted under.
fn has_changed(request: &Request, Valid { tool, input, inspected, .. }: &Valid) -> bool {
    request.past.started.as_ref().filter(|_| request.past.cut_off.is_some()).is_some_and(|earlier| {
        let now = Call { inspected: inspected.clone(), ..Call::new(tool.profile().clone(), input.clone(), 0) };
        earlier.basis != Some(now.basis())
    })
}

/// On what terms a call that was cut off may be made again. Nothing if it is judged as a new call.
async fn retry(scope: &CallScope, request: &Request, Valid { tool, .. }: &Valid, has_changed: bool) -> Option<Retry> {
    let earlier = request.past.started.as_ref().filter(|_| request.past.cut_off.is_some())?;
    let is_same = !has_changed;
    if !request.past.is_in_doubt() {
        return is_same.then_some(Retry::Harmless);
    }
    let taken_back = async || {
        let (context, most) = (&scope.context, scope.workspace.as_ref()?.max_image_bytes());
        sluicegate_workspace::take_back(context.store.clone(), context.conversation(), &earlier.id, most).await.ok()
    };
    let is_idempotent = tool.spec().idempotent == Some(true) && earlier.declared.is_some_and(|it| it.idempotent);
    let is_harmless = is_idempotent || tool.tool().only_changes_files() && taken_back().await == Some(true);
    Some(if is_same && is_harmless { Retry::Harmless } else { Retry::MayRepeat })
}
