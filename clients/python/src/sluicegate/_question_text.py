"""A question as text for Slack or e-mail."""

import html
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Literal
from urllib.parse import quote as percent_encode

from .protocol import ListedQuestion, PermissionRequested, PlanRow

QUOTE_CHARS = 200
MAX_REASONS = 3
MAX_ROWS = 20
# No row is added that would take the text past this. Slack may split a message at 4,000.
TEXT_CHARS = 3_000
# The characters that show as nothing, besides those of the categories Cf and Cs.
IGNORABLE = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u3164\ufe00-\ufe0f\uffa0\U000e0000-\U000e0fff]"
)
# The kinds of reason that may be true of one row alone.
WARNINGS = ("tool", "rule", "risk", "catastrophe", "plan")

Quote = Callable[[str], str]


def question_text(
    question: PermissionRequested | ListedQuestion,
    *,
    rows: Sequence[PlanRow] | None = None,
    url: str | None = None,
    format: Literal["plain", "slack"] = "plain",
) -> str:
    """A question as text. Any of its words may be a stranger's, so all are quoted and made inert.

    `rows` come from `plan_rows`, and `url` from `create_token`. `slack` is for the `text` of a Slack message.
    """
    if format not in ("plain", "slack"):
        raise ValueError('format must be "plain" or "slack".')
    quote = _quote_for_slack if format == "slack" else _quote_plainly
    lines = _heading(question, quote)

    whole = question["plan"].get("reasons", []) if "plan" in question else []
    are_warnings_apart = any(reason.get("code") == "planOwnWarnings" for reason in whole)
    rows = rows or ()
    shown = 0
    origins: set[str] = set()
    for row in rows[:MAX_ROWS]:
        line = _row_text(row, quote) + (_warning_text(row, quote) if are_warnings_apart else "")
        line += _origin_text(row, origins, quote)
        if len("\n".join(lines)) + len(line) > TEXT_CHARS:
            break
        lines.append(line)
        shown += 1
    total = question["plan"]["rows"] if "plan" in question else len(rows)
    if total > shown:
        lines.append(f"Rows not shown: {total - shown} of {total}")

    if url:
        link = percent_encode(url, safe="%/:?#[]@!$&'()*+,;=")
        lines.append(f"Answer: <{html.escape(link, quote=False)}>" if format == "slack" else f"Answer: {link}")
    return "\n".join(lines)


def _heading(question: PermissionRequested | ListedQuestion, quote: Quote) -> list[str]:
    plan = question.get("plan")
    what = quote(plan["summary"]) if plan else _call_text(question["summary"], question["destinations"], quote)
    lines = [f"Approval needed: {what}"]
    if "script" in question:
        lines.append(f"Job: {quote(question['script']['title'])}")
    if "role" in question:
        roles = (plan.get("roles") if plan else None) or [question["role"]]
        lines.append(f"Role: {quote(', '.join(roles))}")
    # Why the whole plan asks, and then any other kind of reason that the waiting call has.
    whole = plan.get("reasons", []) if plan else []
    kinds = {reason["kind"] for reason in whole}
    reasons = whole + [reason for reason in question["reasons"] if reason["kind"] not in kinds]
    lines += (f"Why: {quote(reason['text'])}" for reason in reasons[:MAX_REASONS])
    if len(reasons) > MAX_REASONS:
        lines.append(f"Reasons not shown: {len(reasons) - MAX_REASONS}")
    if plan and plan["unusual"]:
        lines.append(f"Unusual rows, which run only if they are ticked: {len(plan['unusual'])}")
    if not plan and (says := _content_text(question["summary"], question.get("input"), quote)):
        lines.append(says.strip())
    if plan and not plan["complete"]:
        lines.append("More questions may follow.")
    return lines


def _origin_text(row: PlanRow, told: set[str], quote: Quote) -> str:
    """Where a row's destinations came from. An origin that is in `told` is repeated only for an unusual row."""
    own = dict.fromkeys(each["origin"]["text"] for each in row["destinations"] if "origin" in each)
    fresh = [origin for origin in own if "unusual" in row or origin not in told]
    told.update(fresh)
    return f" Address from: {quote('; '.join(fresh))}" if fresh else ""


def _warning_text(row: PlanRow, quote: Quote) -> str:
    own = (each for each in row["reasons"] if each["kind"] in WARNINGS and each.get("code") != "laterRowAsks")
    return "".join(f" Warning: {quote(each['text'])}" for each in own)


def _row_text(row: PlanRow, quote: Quote) -> str:
    text = f"{row['row']}. "
    if "about" in row:
        text += f"{quote(row['about'])}: "
    text += _call_text(row["summary"], [each["text"] for each in row["destinations"]], quote)
    if "amount" in row:
        text += ", " + quote(f"{row['amount']:.15g} {row.get('currency', '')}")
    if "unusual" in row:
        text += f" Unusual: {quote(row['unusual'])}"
    return text + _content_text(row["summary"], row.get("input"), quote)


def _content_text(summary: str, given: object, quote: Quote) -> str:
    """The sentences in a call's input, such as a message's subject and body."""
    sentences = [text for text in _texts_in(given) if re.search(r"\s", text) and text not in summary]
    return f" Text: {quote(' | '.join(sentences))}" if sentences else ""


def _texts_in(value: object) -> list[str]:
    if isinstance(value, str):
        return [value]
    inside = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return [text for each in inside for text in _texts_in(each)]


def _call_text(summary: str, destinations: list[str], quote: Quote) -> str:
    """A call's summary, and the destinations that the visible part of it doesn't name."""
    visible = re.split(r'[\s",]+', _one_line(summary))
    others = [each for each in destinations if each not in visible]
    return f"{quote(summary)} to {quote(', '.join(others))}" if others else quote(summary)


def _quote_plainly(words: str) -> str:
    return "“" + re.sub("[“”]", '"', _inert(words)) + "”"


def _quote_for_slack(words: str) -> str:
    """Slack reads no markup or emoji in a code span."""
    escaped = html.escape(_inert(words).replace("`", "'"), quote=False)
    return f"`{escaped or ' '}`"


def _inert(words: str) -> str:
    """One short line in which no mail or chat program finds a link or a mention."""
    line = re.sub(r"(?i):(?=[/\\])|(?:(?<=\bmailto)|(?<=\btel)|(?<=\bsms)):", "[:]", _one_line(words))
    line = re.sub(r"(?<=\S)[.\u3002\uff0e\uff61](?=[^\W\d_][^\s\x00-/:-@\[-`{-\x7f]|\d+\.\d)", "[.]", line)
    return re.sub(r"(?<![^\W_])@|(?<=<)[!#]", r"[\g<0>]", line)


def _worded_unknown(unknown: re.Match[str]) -> str:
    """A part that isn't known yet, such as `⟦row 2: /refundId⟧`, becomes "⟨the refund id from row 2⟩"."""
    row, pointer = unknown.groups()
    names = [name for name in pointer.split("/") if name.strip("*0123456789")]
    field = re.sub(r"(?<=[a-z])(?=[A-Z])|~[01]|[_.-]", " ", " \u203a ".join(names)).lower()
    return f"⟨the {field} from {row}⟩" if field else f"⟨the answer of {row}⟩"


def _one_line(words: str) -> str:
    """Without line breaks, or control, direction and other invisible characters."""
    words = re.sub(r"⟦(row \d+): ([^⟦⟧]*)⟧", _worded_unknown, words)
    spaced = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", IGNORABLE.sub("", words))
    visible = "".join(each for each in spaced if unicodedata.category(each) not in ("Cf", "Cs")).strip()
    return visible if len(visible) <= QUOTE_CHARS else f"{visible[:QUOTE_CHARS]}…"
