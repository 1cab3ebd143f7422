"""A PostgreSQL server for the benchmark, on loopback and with its default settings, and what it has used."""

import os
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# The server won't run as root.
USER = 65534 if os.geteuid() == 0 else None


class Database:
    def __init__(self, folder: str, port: int) -> None:
        self.folder, self.url = folder, f"postgres://bench@127.0.0.1:{port}/postgres"

    def run(self, *command: str) -> str:
        return subprocess.check_output(command, cwd=self.folder, user=USER, group=USER, text=True).strip()

    def used(self) -> dict[str, float]:
        """So far: processor time, transactions that wrote, and the sizes of the WAL and the tables."""
        query = """SELECT txid_snapshot_xmax(txid_current_snapshot()),
            pg_current_wal_insert_lsn() - '0/0', pg_database_size('postgres')"""
        commits, wal, size = map(float, self.run("psql", "-XAt", self.url, "-c", query).split("|"))
        pid = Path(self.folder, "data/postmaster.pid").read_text().split()[0]
        nanoseconds = 0
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with suppress(OSError):
                nanoseconds += int(Path(f"/proc/{child}/schedstat").read_text().split()[0])
        return {"ms": nanoseconds / 1e6, "commits": commits, "KB of WAL": wal / 1024, "KB stored": size / 1024}


@contextmanager
def database() -> Iterator[Database]:
    """In /var/tmp, which is on a disk and which its user can reach."""
    with tempfile.TemporaryDirectory(prefix="bench-", dir="/var/tmp") as folder:
        if USER:
            os.chown(folder, USER, USER)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        server = Database(folder, port)
        server.run("initdb", "-D", "data", "-U", "bench", "--auth=trust", "-E", "UTF8", "--no-locale")
        server.run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k ''")
        try:
            yield server
        finally:
            server.run("pg_ctl", "stop", "-D", "data", "-m", "immediate")
