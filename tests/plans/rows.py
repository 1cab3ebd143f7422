"""Reads a row as a person would: which calls it stands for, and what it is about."""

import json
import re
from collections.abc import Mapping
from datetime import datetime

from host import Json

UNKNOWN_PART = re.compile("⟦(.*?)⟧")
ANSWER_PART = re.compile(r"row (\d+): /(\w+)")
ABOUT = "the time, about "
NUMBER = r"-?\d+(?:\.\d+)?"
TIME = rf"\d{{4}}-\d\d-\d\dT[\d:.]+(?:Z|\+00:00)|{NUMBER}"
SHORT_TEXT = r"(?:(?!://|@).){0,40}"


def is_known(value: object) -> bool:
    return "⟦" not in json.dumps(value, ensure_ascii=False)


def topic(tool: str, given: Json) -> tuple[str, object]:
    """Which of the job's calls this is, whatever its details."""
    return tool, given.get("order", given.get("to"))


def subject(tool: str, given: Json) -> tuple[object, ...]:
    """What a row that was left out is known by."""
    return tool, given.get("order"), given.get("to"), given.get("amount")


def seconds(time: object) -> float:
    """A script's reading of the clock, in either of its forms, as seconds since the epoch."""
    text = str(time)
    return datetime.fromisoformat(text).timestamp() if "T" in text else float(text) / 1000


def fits(shown: Json, real: Json, answers: Mapping[int, Json], drift: float) -> bool:
    """Whether a real input is the one shown, given the answers of the rows that ran and how far a time may move."""
    return shown.keys() == real.keys() and all(value_fits(shown[name], real[name], answers, drift) for name in shown)


def value_fits(shown: object, real: object, answers: Mapping[int, Json], drift: float) -> bool:
    if is_known(shown):
        return shown == real
    # Known text and the words for an unknown part take turns.
    pieces = UNKNOWN_PART.split(str(shown))
    pattern = "".join(part_pattern(it, answers) if index % 2 else re.escape(it) for index, it in enumerate(pieces))
    match = re.fullmatch(pattern, str(real))
    if match is None:
        return False
    expected = [words.removeprefix(ABOUT) for words in pieces[1::2] if words.startswith(ABOUT)]
    return all(
        abs(seconds(time) - seconds(about)) <= drift for time, about in zip(match.groups(), expected, strict=True)
    )


def part_pattern(words: str, answers: Mapping[int, Json]) -> str:
    """What may stand in an unknown part. Only a time is captured."""
    if part := ANSWER_PART.fullmatch(words):
        answer = answers.get(int(part[1]), {})
        return re.escape(str(answer[part[2]])) if part[2] in answer else "(?!)"
    if words.startswith(ABOUT):
        return f"({TIME})"
    return {"a number": NUMBER, "a short text": SHORT_TEXT}.get(words, "(?!)")
