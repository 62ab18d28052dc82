"""Debian's PostgreSQL under pgbench, on a socket in its own folder and on no network port."""

import os
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import NOBODY, Ebs, finish, needs_root, wait_until
from machine import needs_uprobes

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
CLIENTS = 8

pytestmark = [
    needs_root,
    pytest.mark.slow,
    pytest.mark.skipif(PROGRAMS is None, reason="needs postgresql"),
]


@pytest.fixture
def server(programs, folder):
    """It runs from a copy of its own, which a test may put probes on."""
    home = folder / "server"
    home.mkdir()
    os.chown(home, NOBODY, NOBODY)
    owner = Ebs(programs, home, NOBODY)
    program = shutil.copy(PROGRAMS / "postgres", folder)
    finish(owner.spawn(PROGRAMS / "initdb", "--no-sync", "--no-locale", "-U", "test", "data"))
    with open(folder / "server.log", "w") as log:
        options = ("-D", "data", "-k", home, "-c", "listen_addresses=")
        process = owner.spawn(program, *options, stdout=log, stderr=log)
    client = ("-h", home, "-U", "test")

    def pgbench(*options):
        return owner.spawn(PROGRAMS / "pgbench", *client, *options, "postgres")

    try:
        ready = (PROGRAMS / "pg_isready", *client, "-d", "postgres")
        wait_until(lambda: finish(owner.spawn(*ready), None).returncode == 0)
        finish(pgbench("-i", "-s", 1))
        yield SimpleNamespace(pid=process.pid, program=program, pgbench=pgbench)
    finally:
        process.send_signal(signal.SIGQUIT)
        finish(process, None)


@pytest.fixture
def busy_server(server):
    """The PID of a server whose clients all update the one row of `pgbench_branches`."""
    load = server.pgbench("-c", CLIENTS, "-T", 100, "-P", 1)
    try:
        assert any(line.startswith("progress") for line in load.stderr)
        yield server.pid
    finally:
        load.kill()
        finish(load, None)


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


@needs_uprobes
def test_each_query_of_backends_that_start_later_hits_its_probes(ebs, folder, server):
    site, entry = (
        f"usdt:{server.program}:postgresql:query__start",
        f"uprobe:{server.program}:heap_update",
    )
    assert site in [row["name"] for row in ebs.json("events", f"usdt:{server.program}")]
    (folder / "script").write_text("UPDATE pgbench_accounts SET abalance = 1 WHERE aid = :aid;\n")
    recorder = ebs.start("run", "--events", f"{site},{entry}", "--pid", server.pid, "-o", "r.ebs")
    wait_until((folder / "r.ebs").exists)
    finish(server.pgbench("-n", "-C", "-t", 100, "-D", "aid=7", "-f", folder / "script"))
    recorder.send_signal(signal.SIGINT)
    finish(recorder)
    for event, caller in ((site, "PostgresMain"), (entry, "ExecutorRun")):
        rows = ebs.json("report", "--event", event, "--focus", caller, "--by", "host")
        assert [(row["samples"], row["self"]) for row in rows] == [(100, 100)]
