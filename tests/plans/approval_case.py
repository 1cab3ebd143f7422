"""What a seed adds to a job: who may say yes, what is put off, and what is corrected."""

import itertools
import json
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from random import Random

import case as plain
import shop
from case import Case, Cause, Decision, Form, Moment
from host import Json

ROLE = "manager"
LIMIT = 32
"""A refund above this needs the role, as those from the third order on do."""
GUARDED_ORDERS = [shop.order_id(1), shop.order_id(2)]
"""Archiving these needs the role."""


class Guard(StrEnum):
    """What says that a call needs the role."""

    RULE = auto()
    INSPECTION = auto()


class Deferring(StrEnum):
    ROWS = auto()
    """The person picks some."""
    NO_ROLE = auto()
    """The person lacks the role."""
    BACKGROUND = auto()
    """The conversation has `defer: true`."""


# Their number shares no factor with that of the forms.
DEFERRINGS = [Deferring.ROWS, Deferring.NO_ROLE, None, Deferring.BACKGROUND, Deferring.NO_ROLE, Deferring.ROWS, None]
FIRST_DECISIONS = [*[Decision.ALL] * 7, Decision.SOME_ROWS, Decision.SOME_GROUPS]
DEFERRED_DECISIONS = [*[Decision.ALL] * 5, Decision.SOME_ROWS, Decision.SOME_GROUPS, Decision.NONE, Decision.STOP]


@dataclass(frozen=True)
class Approval:
    guard: Guard | None
    deferring: Deferring | None
    defers_twice: bool
    """Some rows of the first deferred run are put off again."""
    edits: bool
    detaches: bool
    """The job has `detachAfter`, and is answered in a later turn."""

    def needs_role(self, tool: str, given: Json) -> bool:
        if self.guard is None:
            return False
        return given["amount"] > LIMIT if tool == "refund" else tool == "archive" and given["order"] in GUARDED_ORDERS

    @property
    def config(self) -> str:
        conditions = {"refund": f"amount > {LIMIT}", "archive": f"input.order in {GUARDED_ORDERS}"}
        return "".join(
            f'[[gate.rules]]\ntools = ["{tool}"]\nwhen = {json.dumps(when)}\nask = "It is large."\nrole = "{ROLE}"\n'
            for tool, when in conditions.items()
            if self.guard is Guard.RULE
        )


def draw(seed: int) -> tuple[Case, Approval]:
    """The case's decisions are for the first run's question, and then for each deferred run's."""
    random = Random(f"approval {seed}")
    jobs = (plain.draw(random.getrandbits(32)) for _ in itertools.count())
    job = next(job for job in jobs if job.cause is not Cause.PATTERN and job.orders <= 5)
    deferring = DEFERRINGS[seed % len(DEFERRINGS)]
    guarded = deferring is Deferring.NO_ROLE or job.cause is Cause.NOTHING or random.random() < 0.5
    approval = Approval(
        guard=random.choice([*Guard]) if guarded else None,
        deferring=deferring,
        defers_twice=random.random() < 0.2,
        edits=deferring is None or random.random() < 0.4,
        detaches=deferring is not Deferring.BACKGROUND and random.random() < 0.3,
    )
    first = random.choice(FIRST_DECISIONS if deferring else [*FIRST_DECISIONS, *[Decision.ONE_CALL] * 5])
    later = random.choice(DEFERRED_DECISIONS)
    if deferring is Deferring.BACKGROUND and random.random() < 0.1:
        later = Decision.EXPIRY
    moment = random.choice([Moment.EVENT, Moment.QUESTION, Moment.ANSWER, Moment.CHANGE, Moment.CHANGE])
    changes = job.orders * (len(job.before) + 1 + len(job.after))
    questions = 2 if deferring in (Deferring.ROWS, Deferring.NO_ROLE) else 1
    times = {Moment.EVENT: 3 * changes, Moment.CHANGE: changes}.get(moment, questions)
    case = replace(
        job,
        seed=seed,
        form=[*Form][seed % len(Form)],
        # The oracle knows a call by its tool and order, so the script makes each only once.
        openings=min(job.openings, 1),
        retries=False,
        twist=None,
        twisted=[],
        failing=None,
        alarm=False,
        stop_at_change=None,
        decisions=[first, later],
        kill=(moment, random.randint(1, times)) if random.random() < 0.5 else None,
    )
    return case, approval
