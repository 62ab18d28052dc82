"""--focus, --ignore, --hide, --module, --no-kernel, --depth and --around, on known samples."""

import random
import re
import sqlite3

import pytest
from scripted import FAULTS, MS, Script, columns

PERIOD = FAULTS["period"]
STACKS = {
    "main parse lex": 30,
    "main parse libc!malloc [kernel]!fault": 10,
    "main solve libc!malloc": 20,
    "main solve": 35,
    "[kernel]!kworker": 5,
}


@pytest.fixture
def result(ebs):
    script = Script([FAULTS])
    for calls, count in STACKS.items():
        script.sample(calls, count)
    return script.write(ebs)


def own(ebs, *options):
    rows = ebs.json("report", *options)
    return {row["function"]: row["samples"] for row in rows if row["samples"]}


def folded(ebs, *options):
    lines = ebs("export", "--format", "folded", *options).stdout.splitlines()
    pairs = (line.rsplit(" ", 1) for line in lines)
    return {" ".join(stack.split(";")[1:]): int(weight) // PERIOD for stack, weight in pairs}


@pytest.mark.parametrize(
    "options, expected",
    [
        (["--focus", "^parse$"], {"lex": 30, "fault": 10}),
        (["--focus", "parse", "--focus", "malloc"], {"fault": 10}),
        (["--ignore", "malloc|kworker"], {"lex": 30, "solve": 35}),
        (["--hide", "lex|malloc"], {"parse": 30, "fault": 10, "solve": 55, "kworker": 5}),
        (["--no-kernel"], {"lex": 30, "malloc": 30, "solve": 35}),
        (["--module", "app"], {"lex": 30, "parse": 10, "solve": 55}),
        (["--module", "libc,[kernel]"], {"fault": 10, "malloc": 20, "kworker": 5}),
        (["--depth", "2"], {"parse": 40, "solve": 55, "kworker": 5}),
        (["--focus", "malloc", "--module", "app"], {"parse": 10, "solve": 20}),
    ],
)
def test_every_command_sees_the_same_stacks(ebs, result, options, expected):
    assert own(ebs, *options) == expected
    left = sum(expected.values())
    assert f"leaves {left}.0% of the whole 10,000 of" in ebs("report", *options).stdout
    assert columns(ebs.json("report", "--by", "thread", *options), "samples") == [(left,)]

    leaves = {}
    for stack, count in folded(ebs, *options).items():
        leaves[stack.split()[-1]] = leaves.get(stack.split()[-1], 0) + count
    assert leaves == expected

    ebs("export", "-o", "out.sqlite", *options)
    query = """SELECT function, count(*) FROM samples JOIN stack_frames USING (stack_id)
               JOIN frames ON frames.id = frame_id WHERE depth = 0 GROUP BY 1"""
    assert dict(sqlite3.connect(ebs.folder / "out.sqlite").execute(query)) == expected


def test_filters_agree_with_a_model_on_random_stacks(ebs):
    draw = random.Random(14)
    stacks = [draw.choices("abcdef", k=draw.randint(1, 7)) for _ in range(80)]
    script = Script([FAULTS])
    for stack in stacks:
        script.sample(stack)
    script.write(ebs)
    for _ in range(12):
        focus, ignore, hide = draw.sample("abcdef", 3)
        depth = draw.randint(1, 6)
        expected = {}
        for stack in stacks:
            if focus in stack and ignore not in stack:
                shown = " ".join([name for name in stack if name != hide][:depth])
                expected[shown] = expected.get(shown, 0) + 1
        options = ("--focus", focus, "--ignore", ignore, "--hide", hide, "--depth", depth)
        assert folded(ebs, *options) == expected


def test_depth_cuts_either_tree_and_keeps_its_figures(ebs, result):
    def tree(direction, *options):
        rows = ebs.json("report", "--tree", direction, *options)
        return columns(rows, "function", "depth", "total")

    for direction in ("top-down", "bottom-up"):
        assert tree(direction, "--depth", 2) == [row for row in tree(direction) if row[1] < 2]


def test_around_gives_callers_then_callees(ebs, result):
    def around(*options):
        rows = ebs.json("report", "--around", *options)
        return [(r["relation"], r["function"], r["samples"], r["total"] // PERIOD) for r in rows]

    assert around("malloc") == [
        ("caller", "solve", 20, 20),
        ("caller", "parse", 0, 10),
        ("function", "malloc", 20, 30),
        ("callee", "fault", 10, 10),
    ]
    assert [row[1] for row in around("malloc", "--depth", 2)[:4]] == "solve main parse main".split()
    assert "--around malloc leaves 30.0%" in ebs("report", "--around", "malloc").stdout


def test_around_counts_recursion_once_and_takes_short_names(ebs):
    script = Script([FAULTS]).sample(["main", "a::walk(int)", "a::walk(int)", "read"], 7)
    script.sample(["main", "File::read()"], 2).write(ebs)
    rows = ebs.json("report", "--around", "walk")
    assert columns(rows, "function", "total") == [
        (name, 7 * PERIOD) for name in ("main", "a::walk(int)", "read")
    ]
    rows = ebs.json("report", "--around", "read")
    assert [row["function"] for row in rows] == ["a::walk(int)", "read"]
    assert own(ebs, "--focus", "a::walk(int)") == {"read": 7}


def test_wall_time_is_shared_before_it_is_filtered(ebs):
    script = Script(switches=True, switch_stacks=True)
    script.switch(0, "in").switch(40, "blocked", "main nap [kernel]!schedule").switch(100, "in")
    script.sample("main work", 3, ms=10).sample("main other", 1, ms=20).write(ebs)
    rows = ebs.json("report", "--event", "wall", "--ignore", "other", "--no-kernel")
    assert {row["function"]: row["self"] for row in rows} == {
        "main": 0,
        "nap": 60 * MS,
        "work": 30 * MS,
    }


def test_a_bad_pattern_is_an_error_with_its_position(ebs, result):
    error = ebs("report", "--hide", "ab[c", status=2).stderr
    assert "--hide" in error and re.search(r"char \d", error)
    ebs("report", "--focus", "", status=2)
    assert "--depth" in ebs("report", "--depth", "0", status=2).stderr


@pytest.mark.parametrize("command", [["report"], ["annotate"], ["export", "-o", "out.pprof"]])
def test_a_pattern_that_matches_nothing_gives_the_nearest_names(ebs, result, command):
    failed = ebs(*command, "--focus", "^prase", status=2)
    assert "the nearest are parse" in failed.stderr and not failed.stdout
    assert not (ebs.folder / "out.pprof").exists()
    assert "the nearest are solve" in ebs(*command, "--ignore", "Solver").stderr


def test_an_unknown_module_or_function_gives_the_nearest(ebs, result):
    assert "the nearest are libc" in ebs("report", "--module", "libc.so", status=2).stderr
    assert "the nearest are malloc" in ebs("report", "--around", "maloc", status=2).stderr
    assert "No stack passes" in ebs("report", "--focus", "lex", "--focus", "solve").stdout


def test_annotate_gives_hidden_cost_to_the_caller(ebs, result):
    rows = ebs.json("annotate", "--hide", "lex", "--ignore", "solve", "--by", "line")
    assert columns(rows, "function", "samples", "total") == [("parse", 30, 40 * PERIOD)]
