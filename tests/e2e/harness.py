"""Runs the real ebs binary for the end-to-end tests."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("EBS_BUILD", SOURCE / "build"))
NOBODY = 65534
TIMEOUT_S = 120

IS_ROOT = os.geteuid() == 0
CPUS = sorted(os.sched_getaffinity(0))
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())

needs_root = pytest.mark.skipif(not IS_ROOT, reason="needs root")
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")


class Ebs:
    """ebs in a scratch folder, as the user who runs the tests or as an ordinary one."""

    def __init__(self, programs, folder, uid=None):
        self.programs = programs
        self.path = str(programs / "ebs")
        self.folder = folder
        self.identity = {} if uid is None else {"user": uid, "group": uid, "extra_groups": []}
        self.privileged = IS_ROOT and uid is None

    def workload(self, name):
        return str(self.programs / "workloads" / name)

    def tool(self, name):
        return str(self.programs / "tools" / name)

    def spawn(self, *command, env=None, **options):
        """Starts any command as this user, in this folder, with its output piped."""
        settings = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "cwd": self.folder,
            "env": {**os.environ, "DEBUGINFOD_URLS": "", **(env or {})},
            "encoding": "utf-8",
            "errors": "surrogateescape",
        }
        return subprocess.Popen(
            [str(word) for word in command], **{**settings, **self.identity, **options}
        )

    def start(self, *arguments, prefix=(), **options):
        """Starts ebs without waiting. `prefix` is a wrapper such as taskset."""
        return self.spawn(*prefix, self.path, *arguments, **options)

    def __call__(self, *arguments, status=0, **options):
        """Runs ebs to its end and checks its exit status, unless `status` is None."""
        return finish(self.start(*arguments, **options), status)

    def make_result(self, output, *options):
        """Writes a synthetic result, or a folder of them, and returns its name."""
        finish(self.spawn(self.tool("make_result"), "-o", output, *options))
        return output

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--format", "json", **options).stdout)

    def info(self, *arguments):
        return self.json("info", *arguments)

    def shares(self, *arguments, key="function", column="self_pct"):
        """`report` as a dictionary from each key to its share."""
        shares = {}
        for row in self.json("report", *arguments):
            shares[row[key]] = shares.get(row[key], 0) + row[column]
        return shares


def finish(process, status=0, timeout=TIMEOUT_S):
    try:
        stdout, stderr = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        process.kill()
        raise
    assert "Sanitizer" not in (stderr or "") and "runtime error:" not in (stderr or ""), stderr
    if status is not None:
        assert process.returncode == status, f"{process.args}: {process.returncode}\n{stderr}"
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def wait_until(condition, timeout=30):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
