"""Pythons and JVMs to test on, and what their stacks must hold."""

import csv
import io
import re
import shutil
import subprocess
import time

import pytest
from harness import SOURCE, finish
from profiles import count, read_stacks, share

PROGRAMS = SOURCE / "tests/runtimes"
SPLIT = (50, 30, 20)


def from_conda(programs, package):
    """The `bin` folder of an environment that an ordinary user can reach."""
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba")
    prefix = programs / re.sub(r"\W", "-", package)
    if not prefix.exists():
        channel = ["--override-channels", "--channel", "conda-forge"]
        create = ["micromamba", "create", "--quiet", "--yes", "--prefix", prefix, *channel]
        subprocess.run([*create, *package.split()], check=True)
    return prefix / "bin"


def launch(ebs, *command, options=()):
    ebs("run", "-o", "r.ebs", "--events", "cpu-clock", *options, "--", *command)
    return read_stacks(ebs)


def attach(ebs, *command, options=(), prefix=(), pid=lambda process: process.pid):
    """Records from the program's "ready" to its end."""
    process = ebs.spawn(*prefix, *command)
    try:
        assert process.stdout.readline() == "ready\n"
        ebs("run", "-o", "r.ebs", "--events", "cpu-clock", *options, "--pid", pid(process))
    finally:
        finish(process)
    return read_stacks(ebs)


def after_a_moment(process):
    time.sleep(0.3)
    return process.pid


def notices(ebs, word):
    return [text for text in ebs.info("r.ebs")["notices"] if word in text]


def assert_split(stacks, names, callers, callee):
    """Each of `names` has its share, between `callers` and `callee`, in whole stacks."""
    inside = [stack for stack in stacks if set(names) & set(stack.names)]
    assert count(inside) > 500
    for name, due in zip(names, SPLIT):
        assert 100 * share(inside, lambda stack: name in stack.names) == pytest.approx(due, abs=3)
    chains = [(*callers, name, callee) for name in names]
    right = share(inside, lambda stack: stack.whole and any(stack.has(*c) for c in chains))
    assert right >= 0.99, inside
    return inside


def hot_line_of(name):
    lines = (PROGRAMS / name).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if "the hot line" in line)


def hottest_line(ebs):
    table = ebs("report", "r.ebs", "--by", "line", "--format", "csv").stdout
    rows = [row for row in csv.DictReader(io.StringIO(table)) if row["line_number"]]
    row = max(rows, key=lambda row: float(row["self_pct"]))
    return row["source"], int(row["line_number"])
