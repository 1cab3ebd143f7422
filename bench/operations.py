"""The benchmark's parts for a large SQLite journal: listing its changes, erasing, and loading a long conversation."""

import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median

from backend import PAGE, SAVE, SEND, Backend, Json, calling, check, host_command

TIMES = 15
CHANGES_EACH, CONVERSATIONS_EACH = 100, 10


@contextmanager
def with_journal() -> Iterator[tuple[Backend, sqlite3.Connection, Path]]:
    with host_command() as command, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        backend, file = Backend(process), Path(command[command.index("--data-dir") + 1], "journal.sqlite")
        timed(backend, "conversation.list", {})
        with closing(sqlite3.connect(file, isolation_level=None)) as db:
            yield backend, db, file
        process.communicate()


def timed(backend: Backend, method: str, params: Json) -> tuple[float, Json]:
    began = time.perf_counter()
    backend.write({"id": 0, "method": method, "params": params})
    _, result = backend.response()
    return (time.perf_counter() - began) * 1000, result


def lists(changes: int = 1_000_000) -> None:
    """One real change is copied in SQL, one to a second, over conversations of 100 and users of 10 conversations."""
    conversations = max(changes // CHANGES_EACH, 1)
    users = max(conversations // CONVERSATIONS_EACH, 1)
    numbers = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ?)"
    with with_journal() as (backend, db, file):
        backend.open("real", (SEND, SAVE), mode="auto")
        backend.request("call_tool", "real", tool="send", input={"to": "kim@example.test"})
        (now,) = db.execute("SELECT at FROM activity").fetchone()
        db.execute(
            f"""{numbers} INSERT INTO conversations (id, setup, touched, user_id)
            SELECT 'c' || i, '{{}}', {now}, 'u' || (i % {users}) FROM n""",
            [conversations],
        )
        db.execute(
            f"""{numbers} INSERT INTO activity SELECT NULL, 'c' || (i % {conversations}),
            'u' || (i % {conversations} % {users}), call || i, iif(i = 0, 'rare', tool), at - ({changes} - i) * 1000,
            outcome, body FROM activity, n""",
            [changes],
        )
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        print(f"{changes:,} changes in {conversations:,} conversations, {file.stat().st_size >> 20} MB")
        half = changes // 2
        own = len(range(0, changes, conversations))
        cases: list[tuple[str, str, Json, int]] = [
            ("The newest changes", "activity.list", {}, changes + 1),
            ("Those from halfway back", "activity.list", {"until": now - half * 1000}, changes - half),
            ("One user's", "activity.list", {"userId": "u0"}, own * len(range(0, conversations, users))),
            ("One conversation's", "activity.list", {"conversationId": "c0"}, own),
            ("A tool that only the oldest used", "activity.list", {"tool": "rare"}, 1),
            ("The first conversations", "conversation.list", {}, conversations + 1),
            ("One user's conversations", "conversation.list", {"userId": "u0"}, len(range(0, conversations, users))),
        ]
        for name, method, params, matching in cases:
            pages = [timed(backend, method, params) for _ in range(TIMES)]
            found = len(pages[0][1]["items" if method == "activity.list" else "conversations"])
            check(found == min(matching, 100), (name, found, matching))
            print(f"{name} ({found}): {median(ms for ms, _ in pages):.1f} ms")
        ms, result = timed(backend, "conversation.delete", {"conversationId": "c0"})
        check(result["deleted"], result)
        print(f"Erasing one conversation: {ms:.0f} ms")


def loading(reads: int = 200_000) -> None:
    """From `conversation.open` to its reply, for a conversation in which each read gave the gate a link to remember."""
    with with_journal() as (backend, db, _):
        backend.open("long", (PAGE,), callEvents=False)
        for done in range(0, reads, 2000):
            calls = min(2000, reads - done)
            backend.timed("long", calling("page", calls), calls, calls=calls)

        def load(has_checkpoint: bool) -> float:
            backend.request("conversation.release", "long")
            check(db.execute("SELECT count(*) FROM checkpoints").fetchone() == (1,), "a checkpoint takes 1,000 facts")
            if not has_checkpoint:
                db.execute("DELETE FROM checkpoints")
            return timed(backend, "conversation.open", {"conversationId": "long"})[0]

        quick, slow = (median(load(has_checkpoint) for _ in range(5)) for has_checkpoint in (True, False))
        (facts,) = db.execute("SELECT count(*) FROM facts").fetchone()
        print(f"Loading {facts:,} facts: {quick:.1f} ms from the checkpoint, {slow:.1f} ms to read them and make one")
