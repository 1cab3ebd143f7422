"""Holds the promises of docs/reference/plans.md and approvals.md against a real host, on cases drawn from seeds."""

import argparse
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import approval_case
import approval_oracle
import leftovers
import oracle
import person
import script
from approval_case import Approval
from approval_trial import ApprovalTrial
from case import Case, draw
from host import HostFailure
from ledger import Ledger
from transcript import Transcript
from trial import Trial

CASES = 100
PLANS_PER_APPROVAL = 4
UNFINISHED = "The case couldn't be played to its end"


@dataclass
class Outcome:
    case: Case
    transcripts: list[Transcript]
    faults: dict[str, str]
    """The first breach of each promise."""
    approval: Approval | None = None

    @property
    def flags(self) -> str:
        """What plays it again."""
        return f"{'--approvals ' if self.approval else ''}--seed {self.case.seed}"


def play_approval(binary: str, seed: int) -> Outcome:
    case, approval = approval_case.draw(seed)
    faults: dict[str, str] = {}
    with tempfile.TemporaryDirectory(prefix="sluicegate-plans-") as folder:
        trial = ApprovalTrial(binary, Path(folder), case, approval)
        try:
            for breach in approval_oracle.judge(case, approval, trial.play()):
                faults.setdefault(breach.promise.value, breach.text)
        except HostFailure as failure:
            faults[UNFINISHED] = str(failure)
        finally:
            trial.host.kill()
    return Outcome(case, trial.transcripts, faults, approval)


def play_plan(binary: str, seed: int) -> Outcome:
    case = draw(seed)
    faults: dict[str, str] = {}
    with tempfile.TemporaryDirectory(prefix="sluicegate-plans-") as folder:
        trial = Trial(binary, Path(folder), case)
        try:
            trial.begin_turn()
            transcript = trial.run(
                lambda question: person.decide(case, trial.transcript, question),
                "run_script",
                title="See to the orders",
                script=script.write(case),
                language=case.language,
            )
            ledger = Ledger(case, transcript)
            for breach in [*oracle.judge(case, transcript, ledger), *leftovers.try_again(trial, ledger)]:
                faults.setdefault(breach.promise.value, breach.text)
        except HostFailure as failure:
            faults[UNFINISHED] = str(failure)
        finally:
            trial.host.kill()
    return Outcome(case, trial.transcripts, faults)


def describe(outcome: Outcome) -> str:
    runs = "\n\nLater in the turn:\n".join(map(str, outcome.transcripts))
    return f"{outcome.case}\n{outcome.approval or ''}\n{script.write(outcome.case)}\n{runs}\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the sluicegate binary")
    parser.add_argument("--cases", type=int, default=CASES, help=f"how many seeds to try (default: {CASES})")
    parser.add_argument("--first", type=int, default=0, help="the first of those seeds (default: 0)")
    parser.add_argument("--seed", type=int, help="try only this seed, and print its script and all that happened")
    parser.add_argument(
        "--approvals",
        action="store_true",
        help=f"draw only cases with roles, deferring and edits (default: one for every {PLANS_PER_APPROVAL} others)",
    )
    parser.add_argument("--jobs", type=int, default=4, help="how many hosts run at once (default: 4)")
    args = parser.parse_args()
    if args.cases < 1 or args.jobs < 1:
        parser.error("--cases and --jobs must be 1 or more.")
    if not Path(args.binary).is_file():
        parser.error(f"there is no file {args.binary}.")
    seeds = range(args.first, args.first + args.cases) if args.seed is None else [args.seed]
    plays = [partial(play_approval if args.approvals else play_plan, args.binary, seed) for seed in seeds]
    if not args.approvals:
        plays += [partial(play_approval, args.binary, seed) for seed in seeds[: len(seeds) // PLANS_PER_APPROVAL]]

    failed: list[Outcome] = []
    broken: dict[str, list[str]] = defaultdict(list)
    with ThreadPoolExecutor(args.jobs) as pool:
        for outcome in pool.map(lambda play: play(), plays):
            if args.seed is not None:
                print(describe(outcome))
            for promise, fault in outcome.faults.items():
                print(f"FAILED {outcome.flags}: {promise}: {fault}", flush=True)
                broken[promise].append(outcome.flags)
            if outcome.faults:
                failed.append(outcome)

    if failed and args.seed is None:
        # Timing can differ between two plays of a seed, so one failure is kept whole.
        print(f"\nThe shortest failure:\n{min(map(describe, failed), key=len)}")
    for promise, breaking in sorted(broken.items()):
        print(f"{promise}: {len(breaking)} failed, such as {breaking[0]}")
    print(f"{len(plays) - len(failed)} of {len(plays)} cases kept the promises.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
