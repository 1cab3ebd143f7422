use sluicegate_protocol::{CallResult, CallTool};

use super::*;
use crate::job::JobResult;

const QUIET: Conditions =
    Conditions { now: 1_000, phase: Phase::Serving, generation: 1, has_backend: false, was_opened: false };
const PERSON: Wait = Wait { reason: Waiting::Person, until: Some(9_000) };
const BACKEND: Wait = Wait { reason: Waiting::Backend, until: Some(5_000) };

fn call(name: &str) -> JobId {
    JobId::Call(name.into())
}

fn waiting(wait: Wait, durable: bool) -> Jobs {
    let mut jobs = Jobs::default();
    jobs.add(Job::new(call("a"), None, None, 1, durable));
    jobs.task_ended(&call("a"), &Ok(Progress::Waiting(wait)), QUIET.now);
    jobs
}

fn wakes(jobs: &mut Jobs, conditions: Conditions, has_question: bool) -> bool {
    !jobs.wake(conditions, |_| has_question).is_empty()
}

fn done() -> Result<Progress> {
    Ok(Progress::Done(JobResult::Call(CallResult::default())))
}

#[test]
fn a_job_at_a_question_is_a_row_and_wakes_once_when_that_closes() {
    let mut jobs = waiting(PERSON, true);
    assert!(jobs.are_all_rows(Phase::Serving));
    assert_eq!(jobs.next_wake(QUIET.now), PERSON.until);
    assert!(!wakes(&mut jobs, Conditions { has_backend: true, was_opened: true, ..QUIET }, true));
    assert!(wakes(&mut jobs, QUIET, false));
    assert!(!wakes(&mut jobs, QUIET, false) && !jobs.are_all_rows(Phase::Serving));
}

#[test]
fn a_job_wakes_for_its_backend_or_when_it_has_waited_long_enough() {
    for (conditions, is_due) in
        [(QUIET, false), (Conditions { has_backend: true, ..QUIET }, true), (Conditions { now: 5_000, ..QUIET }, true)]
    {
        assert_eq!(wakes(&mut waiting(BACKEND, true), conditions, false), is_due);
    }
}

#[test]
fn an_interrupted_job_goes_on_only_once_it_has_what_it_began_with() {
    let opened = Conditions { was_opened: true, ..QUIET };
    let mut jobs = waiting(Wait::FOR_A_HOST, true);
    assert!(!wakes(&mut jobs, QUIET, false) && wakes(&mut jobs, opened, false));

    let mut jobs = waiting(Wait::FOR_A_HOST, true);
    jobs.0[0].needs_backend = true;
    assert!(!wakes(&mut jobs, opened, false) && wakes(&mut jobs, Conditions { has_backend: true, ..opened }, false));
}

#[test]
fn a_wake_that_fails_is_tried_ever_less_often_and_never_ends_the_job() {
    let mut jobs = waiting(Wait::to_retry(), true);
    let mut now = QUIET.now;
    let mut pauses = Vec::new();
    for _ in 0..9 {
        assert!(!wakes(&mut jobs, Conditions { now, ..QUIET }, false) && !jobs.are_all_rows(Phase::Serving));
        let next = jobs.next_wake(now).unwrap();
        pauses.push((next - std::mem::replace(&mut now, next)) / 1000);
        assert!(wakes(&mut jobs, Conditions { now, ..QUIET }, false));
        jobs.task_ended(&call("a"), &Ok(Progress::Waiting(Wait::to_retry())), now);
    }
    assert_eq!(pauses, [1, 2, 4, 8, 16, 32, 60, 60, 60]);
    let _over = jobs.stop(|_| true);
    assert!(wakes(&mut jobs, Conditions { now, ..QUIET }, false), "Stop doesn't wait for the next try");
}

#[test]
fn a_stop_that_meets_a_job_as_it_parks_is_reported_only_at_its_end() {
    let mut jobs = Jobs::default();
    jobs.add(Job::new(call("a"), None, None, 1, true));
    let mut over = jobs.stop(|_| true).remove(0);
    jobs.task_ended(&call("a"), &Ok(Progress::Waiting(PERSON)), QUIET.now);
    assert!(over.try_recv().is_err() && !jobs.are_all_rows(Phase::Leaving));
    assert!(wakes(&mut jobs, Conditions { phase: Phase::Leaving, ..QUIET }, true));
    jobs.task_ended(&call("a"), &done(), QUIET.now);
    assert!(over.try_recv().unwrap().is_ok() && jobs.iter().next().is_none());
}

#[test]
fn a_shutdown_leaves_a_durable_job_and_ends_any_other_after_the_grace() {
    let at = |phase| Conditions { phase, ..QUIET };
    let mut durable = waiting(PERSON, true);
    assert!(!wakes(&mut durable, at(Phase::GraceOver), false) && durable.are_all_rows(Phase::GraceOver));

    let mut other = waiting(PERSON, false);
    assert!(!other.are_all_rows(Phase::Serving) && !wakes(&mut other, at(Phase::Leaving), true));
    assert!(wakes(&mut other, at(Phase::GraceOver), true));
    assert!(wakes(&mut waiting(PERSON, false), at(Phase::Leaving), false), "it can still be answered");
}

#[test]
fn a_lost_conversation_wakes_nothing_and_reports_no_stop() {
    let mut jobs = waiting(PERSON, true);
    let mut over = jobs.stop(|_| true).remove(0);
    assert!(!wakes(&mut jobs, Conditions { phase: Phase::Lost, ..QUIET }, false) && jobs.are_all_rows(Phase::Lost));
    assert_eq!(over.try_recv().unwrap_err(), oneshot::error::TryRecvError::Closed);
}

#[test]
fn a_direct_call_waits_for_the_one_before_it_in_its_own_turn() {
    let mut jobs = waiting(PERSON, true);
    assert!(jobs.call_before(&Job::new(call("b"), None, None, 2, true)).is_none());
    let earlier = jobs.call_before(&Job::new(call("b"), None, None, 1, true)).unwrap();
    assert!(!earlier.is_cancelled());
    jobs.task_ended(&call("a"), &done(), QUIET.now);
    assert!(earlier.is_cancelled());
}

#[test]
fn only_the_same_request_with_the_same_id_is_a_retry() {
    let request = |id: Option<&str>, input| {
        let mut call = CallTool::new("send", input);
        call.tool_use_id = id.map(Into::into);
        JobRequest::call(call).unwrap()
    };
    let input = || serde_json::json!({"a": 1, "b": 2});
    let mut jobs = Jobs::default();
    for first in [request(Some("use"), input()), request(None, input())] {
        jobs.add(Job::new(first.id, first.tool_use_id, first.fingerprint, 1, true));
    }
    assert!(jobs.repeated_by(&request(Some("use"), serde_json::json!({"b": 2, "a": 1}))).is_some());
    for other in [request(Some("use"), 1.into()), request(Some("other"), input()), request(None, input())] {
        assert!(jobs.repeated_by(&other).is_none());
    }
}
