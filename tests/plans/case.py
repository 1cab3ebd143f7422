"""What a seed stands for: a job, the way its script is written, what the person decides, and when the host dies."""

from dataclasses import dataclass
from enum import StrEnum, auto
from random import Random
from typing import TypeVar

Choice = TypeVar("Choice")


class Form(StrEnum):
    """How the script goes through its orders."""

    LOOP = auto()
    CATCH_EACH_ORDER = auto()
    CATCH_EACH_CALL = auto()
    CATCH_THE_LOOP = auto()
    ALL = auto()
    ALL_SETTLED = auto()
    CHUNKS = auto()
    PHASES = auto()
    """Every order's first calls together, and then the rest."""


class Cause(StrEnum):
    """Why the gate would ask."""

    NOTHING = auto()
    MODE = auto()
    PAYMENT = auto()
    TAINT = auto()
    PATTERN = auto()
    """The tenth deletion, so the call that asks comes late."""


class Twist(StrEnum):
    """What the script does to some orders once it can tell that the run is real."""

    ADDS_REVERSIBLE = auto()
    ADDS_IRREVERSIBLE = auto()
    REPEATS = auto()
    CHANGES_TEXT = auto()
    CHANGES_RECIPIENT = auto()
    HIDES_LINK_IN_GAP = auto()
    HIDES_ESSAY_IN_GAP = auto()
    MOVES_TIME = auto()
    SKIPS = auto()
    SLEEPS_IN_LOOK_AHEAD = auto()


class Decision(StrEnum):
    ALL = auto()
    SOME_ROWS = auto()
    SOME_GROUPS = auto()
    ONE_CALL = auto()
    NONE = auto()
    STOP = auto()
    EXPIRY = auto()


class Moment(StrEnum):
    """What has just happened when the host is killed."""

    EVENT = auto()
    READ = auto()
    QUESTION = auto()
    ANSWER = auto()
    CHANGE = auto()


# The numbers of forms, first decisions and twists share no factor, so consecutive seeds try every pair of them.
TWISTS = [*Twist, Twist.ADDS_REVERSIBLE, *[None] * 14]
FIRST_DECISIONS = [*Decision, Decision.ALL, Decision.ALL, Decision.SOME_ROWS, Decision.SOME_ROWS]
LATER_DECISIONS = {Decision.ALL: 8, Decision.SOME_ROWS: 3, Decision.NONE: 2, Decision.ONE_CALL: 1, Decision.STOP: 1}


@dataclass(frozen=True)
class Case:
    seed: int
    language: str
    form: Form
    cause: Cause
    orders: int
    before: list[str]
    main: str
    after: list[str]
    """The tools that are called for each order. Those after the main one may use its answer."""
    uses_id: bool
    uses_number: bool
    openings: int
    """It starts with this many copies of a message that wouldn't ask by itself."""
    summary: str | None
    """It ends with a message that holds a `count` of the orders or a `sum` of the answers."""
    stamp: str | None
    """Each call holds the time, as a `number` or as `text`."""
    keys: bool
    """Each call holds a random key."""
    alarm: bool
    """A timer runs beside the job."""
    retries: bool
    """A call that throws is made once more."""
    twist: Twist | None
    twisted: list[int]
    tells_by_read: bool
    """It knows the real run by a read that has changed, and not by an answer that is no stand-in."""
    outlier: int | None
    """The order with an unusual amount."""
    failing: int | None
    """The order whose main call fails."""
    output_schemas: bool
    currencies: bool
    idempotent: bool
    decisions: list[Decision]
    """For the questions in turn. Any more get a yes."""
    thinking: float
    """The seconds that the person takes over the first question."""
    stop_at_change: int | None
    kill: tuple[Moment, int] | None

    @property
    def catches_orders(self) -> bool:
        """A call that throws costs the script no more than the rest of that order."""
        return self.form in (Form.CATCH_EACH_ORDER, Form.CATCH_EACH_CALL, Form.ALL_SETTLED)

    @property
    def predictable(self) -> bool:
        """A look-ahead can see all that the real run will do."""
        return self.twist is None and self.failing is None


def draw(seed: int) -> Case:
    random = Random(seed)

    def chance(share: float) -> bool:
        return random.random() < share

    def weighted(weights: dict[Choice, int]) -> Choice:
        return random.choices([*weights], [*weights.values()])[0]

    first = FIRST_DECISIONS[seed % len(FIRST_DECISIONS)]
    says_yes = first not in (Decision.NONE, Decision.STOP, Decision.EXPIRY)
    cause = weighted({Cause.NOTHING: 1, Cause.MODE: 4, Cause.PAYMENT: 8, Cause.TAINT: 4, Cause.PATTERN: 2})
    orders = random.randint(10, 11) if cause is Cause.PATTERN else random.randint(3, 6)
    pays = cause is Cause.PAYMENT or (cause in (Cause.MODE, Cause.TAINT) and chance(0.5))
    steps = [([], ["mail"]), ([], ["mail", "tag"]), (["tag"], ["mail"]), (["mail"], []), (["mail"], ["tag"])]
    twist = None
    if says_yes and cause is not Cause.NOTHING:
        twist = TWISTS[seed % len(TWISTS)]
    before, after = random.choice(steps[:3] if twist else steps)
    if pays and chance(0.2):
        after = [*after, "credit"]
    uses_number = chance(0.35)
    summary = weighted({None: 3, "count": 1, "sum": 1})
    alarm = says_yes and chance(0.2)
    later = [weighted(LATER_DECISIONS) for _ in range(3)]
    if first is Decision.ALL and chance(0.1):
        later[0] = Decision.EXPIRY
    changes = orders * (len(before) + 1 + len(after))
    moment = random.choice([*Moment, Moment.CHANGE] if says_yes else [Moment.EVENT, Moment.QUESTION, Moment.ANSWER])
    times = {Moment.EVENT: 2 * changes if says_yes else 6, Moment.CHANGE: changes - 2, Moment.READ: 2}.get(moment, 1)
    return Case(
        seed=seed,
        language=weighted({"js": 3, "py": 1}),
        form=[*Form][seed % len(Form)],
        cause=cause,
        orders=orders,
        before=before,
        main="refund" if pays else "archive",
        after=after,
        uses_id=chance(0.5),
        uses_number=uses_number,
        openings=weighted({0: 7, 1: 2, 2: 1}),
        summary=summary,
        stamp=weighted({None: 3, "number": 1, "text": 1}),
        keys=chance(0.3),
        alarm=alarm,
        retries=chance(0.12),
        twist=twist,
        twisted=sorted(random.sample(range(orders), 2)) if twist else [],
        tells_by_read=twist is not Twist.SLEEPS_IN_LOOK_AHEAD and chance(0.5),
        outlier=random.randrange(orders) if pays and chance(0.25) else None,
        failing=random.randrange(orders) if says_yes and cause is not Cause.NOTHING and chance(0.08) else None,
        # Without a schema a stand-in is text, and no script could compute with it.
        output_schemas=uses_number or summary == "sum" or "credit" in after or chance(0.5),
        currencies=pays and chance(0.25),
        idempotent=chance(0.5),
        decisions=[first, *later],
        # A run is parked after two seconds.
        thinking=weighted({0.6: 3, 2.5: 1}) if alarm else weighted({0.0: 24, 2.5: 1}),
        stop_at_change=random.randint(1, orders) if first is Decision.ALL and chance(0.2) else None,
        kill=(moment, random.randint(1, times)) if chance(0.35) else None,
    )
