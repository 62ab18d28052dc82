"""Reads each export back with the program that it is meant for."""

import json
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import perfetto_reader
import pytest
from harness import BUILD

FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
GO_LIBRARIES = Path("/usr/share/gocode")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stderr
    return done


def sqlite(path, query):
    done = run("sqlite3", "-bail", "-json", path, input=query)
    assert not done.stderr
    return json.loads(done.stdout or "[]")


def sqlite_pairs(path, query):
    return dict(row.values() for row in sqlite(path, query))


def pprof(path, *options):
    program = BUILD / "pprof"
    if not program.exists():
        if not (GO_LIBRARIES / "src/github.com/google/pprof").is_dir():
            pytest.skip("needs golang-github-google-pprof-dev")
        go = {"GO111MODULE": "off", "GOPATH": str(GO_LIBRARIES), "GOCACHE": str(BUILD / "go-cache")}
        run("go", "build", "-o", program, "github.com/google/pprof", env={**os.environ, **go})
    done = run(program, *options, path, env={**os.environ, "PPROF_TMPDIR": str(path.parent)})
    assert all(line.startswith("tagfocus:Interpreted") for line in done.stderr.splitlines())
    return done.stdout


def pprof_top(path, event, *options):
    """Each function's own and total weight."""
    everything = ("-nodecount=1000000", "-nodefraction=0", "-edgefraction=0", "-unit=ns")
    text = pprof(path, "-top", f"-sample_index={event}", *everything, *options)
    pattern = (
        r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+%  (.*?)(?: \((?:partial-)?inline\))?$"
    )
    return {name: (int(own), int(total)) for own, total, name in re.findall(pattern, text, re.M)}


def folded(path):
    stacks = Counter()
    for line in path.read_text(encoding="utf-8").split("\n")[:-1]:
        stack, weight = line.rsplit(" ", 1)
        stacks[tuple(stack.split(";"))] += int(weight)
    return stacks


def flamegraph(path):
    if not FLAMEGRAPH.exists():
        pytest.skip("needs libdevel-nytprof-perl")
    done = run("perl", FLAMEGRAPH, "--minwidth", "0", path)
    assert not done.stderr
    return done.stdout


def add_up(pairs):
    sums = Counter()
    for key, weight in pairs:
        sums[key] += weight
    return {key: weight for key, weight in sums.items() if weight}


def own_weights(kind, path, event):
    """What the export's reader gives as each function's own weight."""
    if kind == "sqlite":
        query = (
            f"SELECT function, sum(weight) FROM sample_details WHERE event = '{event}' GROUP BY 1"
        )
        return sqlite_pairs(path, query)
    if kind == "pprof":
        return add_up((name, own) for name, (own, _) in pprof_top(path, event).items())
    if kind == "folded":
        return add_up((stack[-1], weight) for stack, weight in folded(path).items())
    samples = perfetto_reader.Trace(path).samples
    return add_up((s.stack[-1].function, s.weight) for s in samples if s.event == event)
