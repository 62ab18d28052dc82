"""Debian's PostgreSQL under pgbench, on a socket in its own folder and on no network port."""

import os
import signal
from pathlib import Path

import pytest
from harness import NOBODY, Ebs, finish, needs_root, wait_until

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
CLIENTS = 8

pytestmark = [
    needs_root,
    pytest.mark.slow,
    pytest.mark.skipif(PROGRAMS is None, reason="needs postgresql"),
]


@pytest.fixture
def busy_server(programs, folder):
    """The PID of a server whose clients all update the one row of `pgbench_branches`."""
    home = folder / "server"
    home.mkdir()
    os.chown(home, NOBODY, NOBODY)
    owner = Ebs(programs, home, NOBODY)
    finish(owner.spawn(PROGRAMS / "initdb", "--no-sync", "--no-locale", "-U", "test", "data"))
    with open(folder / "server.log", "w") as log:
        options = ("-D", "data", "-k", home, "-c", "listen_addresses=")
        running = [owner.spawn(PROGRAMS / "postgres", *options, stdout=log, stderr=log)]
    client = ("-h", home, "-U", "test")
    try:
        ready = (PROGRAMS / "pg_isready", *client, "-d", "postgres")
        wait_until(lambda: finish(owner.spawn(*ready), None).returncode == 0)
        finish(owner.spawn(PROGRAMS / "pgbench", *client, "-i", "-s", 1, "postgres"))
        load = ("-c", CLIENTS, "-T", 100, "-P", 1, "postgres")
        running.append(owner.spawn(PROGRAMS / "pgbench", *client, *load))
        assert any(line.startswith("progress") for line in running[1].stderr)
        yield running[0].pid
    finally:
        for process, number in zip(running, (signal.SIGQUIT, signal.SIGKILL)):
            process.send_signal(number)
            finish(process, None)


def test_row_locks_and_the_wal_flush_lead_the_waits(ebs, busy_server):
    ebs("run", "--switch-stacks", "--pid", busy_server, "--duration", "2s")
    rows = ebs.json("waits")[:5]
    places = [(row["kind"], f"{row['function']} < {row['callers']}") for row in rows]
    assert any(kind == "lock" and "LockAcquire" in place for kind, place in places), places
    assert any("xlog" in place.lower() for _, place in places), places

    processes = ebs.json("threads", "--by", "process")
    assert {row["name"] for row in processes} == {"postgres"}
    commands = [row["command"] for row in processes]
    assert sum("test postgres [local]" in command for command in commands) == CLIENTS
    for table in (("threads",), ("report", "--by", "process", "--event", "off-cpu")):
        assert "postgres: checkpointer" in ebs(*table).stdout
