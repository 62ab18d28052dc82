"""Runs the storm workload under ebs, and checks the three things that every scenario must keep."""

import json
import os
import select
import signal
import subprocess
from pathlib import Path

import pytest
from harness import TIMEOUT_S, finish, wait_until

# With every page fault a sample, the kernel's counter says exactly how many there should be.
EVERY_FAULT = ("--events", "page-faults", "--sample-after", "1", "--stacks", "fp")
# Copied stacks strain ebs more. It then goes over to other events, and counts nothing in between.
WITH_COPIES = (*EVERY_FAULT[:-1], "auto")

with_and_without_copies = pytest.mark.parametrize(
    "options", [WITH_COPIES, EVERY_FAULT], ids=["auto", "fp"]
)


def members(session):
    """The live processes of a session, as {PID: name}."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            head, _, tail = path.read_text(errors="replace").rpartition(")")
        except OSError:
            continue
        fields = tail.split()
        if fields and int(fields[3]) == session and fields[0] not in "ZX":
            found[int(path.parent.name)] = head.partition("(")[2]
    return found


class Sessions:
    """Starts each command in a session of its own, so that all that it leaves can be found."""

    def __init__(self):
        self.processes = []

    def spawn(self, ebs, *command, **options):
        settings = {"stdin": subprocess.PIPE, "start_new_session": True, **options}
        self.processes.append(ebs.spawn(*command, **settings))
        return self.processes[-1]

    def launch(self, ebs, options, mode, number, prefix=(), **more):
        """ebs with a storm as its application."""
        storm = (ebs.workload("storm"), mode, number)
        return self.spawn(ebs, *prefix, ebs.path, "run", *options, "--", *storm, **more)

    def left(self):
        return {pid: name for one in self.processes for pid, name in members(one.pid).items()}

    def check_nothing_is_left(self):
        try:
            wait_until(lambda: not self.left(), timeout=10)
        finally:
            for pid in self.left():
                os.kill(pid, signal.SIGKILL)
            self.processes.clear()


def await_ready(process):
    """Reads past Python's buffer, which `communicate` would not look into."""
    assert os.read(process.stdout.fileno(), 6) == b"ready\n", process.communicate()[1]


def await_error(process, words):
    """ebs tells of its own failure at once, while the application runs on."""
    told = b""
    while words.encode() not in told:
        assert select.select([process.stderr], [], [], TIMEOUT_S)[0], told
        more = os.read(process.stderr.fileno(), 4096)
        assert more, told
        told += more


def await_recording(process, path):
    """A result gets its name once sampling is on."""
    wait_until(lambda: path.exists() or process.poll() is not None, TIMEOUT_S)
    assert path.exists(), process.communicate()[1]


def end_storm(process, status=0):
    """Ends the storm's input. It prints its truth only if all of its work went well."""
    return json.loads(finish(process, status).stdout.splitlines()[-1])


def check_accounts(info):
    """Each fault that the kernel counted is a sample, or is counted as lost."""
    (event,) = info["events"]
    assert info["complete"]
    assert event["samples"] == info["samples"] > 0
    assert info["samples"] + info["lost_samples"] == event["counted"], info["notices"]
    assert bool(info["lost"]) == any("were lost" in notice for notice in info["notices"])


def check_cut(ebs, path, period=1):
    """A result that ends early says so, and shows what it lacks of the faults that it counted."""
    info = ebs.info(path)
    (event,) = info["events"]
    assert not info["complete"]
    assert sum(ebs.shares(path, column="samples").values()) == info["samples"]
    assert event["estimated"] == period * info["samples"]
    assert event["unsampled"] == max(event["counted"] - event["estimated"], 0)
    return info


def check_faults(ebs, truth, options=EVERY_FAULT):
    """The same, and against the storm's own count. Returns the result's `info`."""
    info = ebs.info()
    check_accounts(info)
    if options == WITH_COPIES:
        return info
    assert info["events"][0]["counted"] >= truth["faults"]
    if all(gap["kind"] != "mappings" for gap in info["gaps"]):
        named = ebs.shares(column="samples").get("take_faults", 0)
        assert named + info["lost_samples"] >= truth["faults"]
    return info
