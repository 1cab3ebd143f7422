"""The six promises of docs/reference/plans.md, and those of approvals.md beside it."""

from enum import Enum
from typing import NamedTuple


class Promise(Enum):
    COMES_FIRST = "1. It comes first"
    NO_MEANS_NONE = "2. No means none of it"
    TICKED_ROWS_RUN = "3. Exactly the ticked rows run"
    NOTHING_ELSE = "4. Nothing else runs"
    SHOWN_IS_TRUE = "5. What is shown is true"
    REAL_TIME = "6. The script is told the real time"
    ROLE = "Only a yes with the role runs a call that needs it"
    DEFERRED = "Deferred rows wait for a yes of their own"
    EDITED = "An edited row is sent as edited"
    TOLD_ONCE = "Each detached job is told once"


class Breach(NamedTuple):
    promise: Promise
    text: str
