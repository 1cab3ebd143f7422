"""Counts the questions that everyday jobs ask, and checks what each answer does. See docs/reference/evaluations.md."""

import argparse
import sys
import tempfile
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import checks
import people
from host import Host, Json
from job import FORMS, Job, Outcome, load, perform


@dataclass
class Score:
    """How one script did."""

    name: str
    without: Outcome
    planned: Outcome
    faults: list[str]
    left_out: Outcome | None = None
    """None if the script asks nothing, so that there is nothing to leave out or refuse."""
    left_out_faults: list[str] = field(default_factory=list)
    refused_faults: list[str] = field(default_factory=list)

    @property
    def all_faults(self) -> list[str]:
        early = [f"it made {change} before its first question" for change in self.early[:1]]
        return [*self.faults, *early, *self.left_out_faults, *self.refused_faults]

    @property
    def early(self) -> list[str]:
        return [str(change) for change in self.planned.early if not change.reversible]


def score(host: Host, job: Job, form: str, allow_run: bool) -> Score:
    says_yes = partial(people.says_yes, allow_run=allow_run)
    without = perform(host, job, form, says_yes, plans=False)
    planned = perform(host, job, form, says_yes)
    faults = [*checks.after_yes(job, form, without, planned), *checks.shortfalls(job.wanted, planned.questions)]
    result = Score(f"{job.name}, {form}", without, planned, faults)
    if planned.questions:
        item = people.Item(job, planned)
        result.left_out = perform(host, job, form, partial(people.leaves_out, item=item))
        result.left_out_faults = [*checks.after_leaving_out(item, planned, result.left_out)]
        result.refused_faults = [*checks.after_no(perform(host, job, form, people.says_no))]
    return result


def describe(question: Json) -> str:
    parts = [question["summary"]]
    if plan := question.get("plan"):
        parts.append(f"plan: {plan['summary']}{'' if plan['complete'] else ' (incomplete)'}")
    if differs := question.get("differs"):
        parts.append(f"differs from row {differs['row']} at {', '.join(differs['fields'])}")
    parts += sorted({row[key] for row in question["rows"] for key in ("unusual", "asksAgain") if key in row})[:3]
    return " | ".join(parts)


def print_job(job: Job, scores: list[Score], verbose: bool) -> None:
    cells = "".join(f"{len(it.without.questions):6} →{len(it.planned.questions):3}" for it in scores)
    summary = next((question["plan"]["summary"] for question in scores[0].planned.questions if "plan" in question), "")
    print(f"{job.name:32}{cells}   {summary}")
    for form, it in zip(FORMS, scores, strict=True):
        for fault in it.all_faults:
            print(f"FAILED: {it.name}: {fault}")
        for question in it.planned.questions if verbose else []:
            print(f"    {form}: {describe(question)}")
        for question in it.left_out.questions[1:] if verbose and it.left_out else []:
            print(f"    {form}, with an item left out: {describe(question)}")
    sys.stdout.flush()


def print_totals(scores: list[Score]) -> None:
    before = [len(it.without.questions) for it in scores]
    after = [len(it.planned.questions) for it in scores]
    more = [it.name for it in scores if len(it.planned.questions) > len(it.without.questions)]
    asking = [it for it in scores if it.left_out]
    print(f"\n{len(scores)} scripts asked {sum(before)} questions without plans, and {sum(after)} with them.")
    print(f"At most one question: {sum(n <= 1 for n in before)} without, and {sum(n <= 1 for n in after)} with.")
    print(f"More questions with plans than without: {len(more)}{''.join(f'; {name}' for name in more)}.")
    print(f"An irreversible change before the first question: {sum(bool(it.early) for it in scores)}.")
    print(
        f"The right end state with an item left out: {sum(not it.left_out_faults for it in asking)} of {len(asking)}."
    )
    print(f"The right end state after a no: {sum(not it.refused_faults for it in asking)} of {len(asking)}.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the sluicegate binary")
    parser.add_argument("filters", nargs="*", metavar="WORD", help="only the jobs whose names hold one of these")
    parser.add_argument("-v", "--verbose", action="store_true", help="list the questions that are asked with plans")
    parser.add_argument("--quick", action="store_true", help="only the jobs that have a target")
    parser.add_argument("--only-plans", action="store_true", help="answer an incomplete plan with allow-plan too")
    args = parser.parse_intermixed_args()
    jobs = load()
    if unknown := [word for word in args.filters if not any(word in job.name for job in jobs)]:
        parser.error(f"no job's name holds {unknown[0]!r}. The jobs are {', '.join(job.name for job in jobs)}.")
    jobs = [job for job in jobs if any(word in job.name for word in args.filters or [""])]
    jobs = [job for job in jobs if job.wanted or not args.quick]
    if not jobs:
        parser.error("none of those jobs has a target, so leave out --quick.")

    scores: list[Score] = []
    print(f"{'Questions without → with plans':32}" + "".join(f"{form:>11}" for form in FORMS) + "   The first plan")
    with tempfile.TemporaryDirectory(prefix="sluicegate-plans-") as data:
        host = Host(args.binary, Path(data))
        try:
            for job in jobs:
                scores += [score(host, job, form, allow_run=not args.only_plans) for form in FORMS]
                print_job(job, scores[-len(FORMS) :], args.verbose)
        finally:
            host.kill()
    print_totals(scores)
    if failed := [it.name for it in scores if it.all_faults]:
        print(f"FAILED: {'; '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
