"""Exports of real recordings: lines, inlined functions, mappings and threads' ends."""

import re

import export_readers as read
import pytest
from harness import SOURCE, finish, needs_root
from perfetto_reader import Trace
from profiles import build_id


def source_lines(workload, text):
    lines = (SOURCE / f"tests/workloads/{workload}.c").read_text().split("\n")
    return [number for number, line in enumerate(lines, 1) if text in line]


@pytest.mark.parametrize("kind", ["sqlite", "pprof", "folded", "perfetto"])
def test_the_known_split_comes_through(user_ebs, kind):
    ebs = user_ebs
    ebs("run", "--events", "cpu-clock", "--rate", "4000", "--", ebs.workload("split"), 0.25, 2)
    ebs("export", "-o", f"out.{kind}")
    weights = read.own_weights(kind, ebs.folder / f"out.{kind}", "cpu-clock")
    assert weights == read.add_up((row["function"], row["self"]) for row in ebs.json("report"))
    shares = [100 * weights[name] / sum(weights.values()) for name in ("heavy", "medium", "light")]
    assert shares == pytest.approx([50, 30, 20], abs=10)


def test_lines_and_mappings(ebs):
    program = ebs.workload("split")
    ebs("run", "--events", "cpu-clock", "--", program, 0.2)
    for kind in ("sqlite", "pprof", "perfetto"):
        ebs("export", "-o", f"out.{kind}")
    (line,) = source_lines("split", "SPIN(units * 5")

    hottest = """SELECT file, line, path, build_id FROM sample_details
        JOIN modules ON modules.name = module GROUP BY 1, 2 ORDER BY sum(weight) DESC LIMIT 1"""
    (row,) = read.sqlite(ebs.folder / "out.sqlite", hottest)
    assert row.pop("file").endswith("workloads/split.c")
    assert row == {"line": line, "path": program, "build_id": build_id(program)}

    top = read.pprof(ebs.folder / "out.pprof", "-top", "-lines", "-nodecount=1")
    assert top.startswith(f"File: split\nBuild ID: {build_id(program)}\n")
    assert re.search(rf" heavy \S*workloads/split.c:{line}$", top)

    leaves = {sample.stack[-1] for sample in Trace(ebs.folder / "out.perfetto").samples}
    assert ("heavy", program, build_id(program)) in leaves


def test_every_thread_leaves_its_cpu_at_exit(ebs):
    ebs("run", "--", ebs.workload("split"), 0.05, 3)
    threads = ebs.json("threads")
    for kind in ("sqlite", "perfetto"):
        ebs("export", "-o", f"out.{kind}")
    slices = Trace(ebs.folder / "out.perfetto").slices
    assert sorted(s.tid for s in slices if s.state == "X") == sorted(row["tid"] for row in threads)
    query = """SELECT globalTid, sum(CASE isSchedIn WHEN 1 THEN -start ELSE start END) / 1e9
        FROM SCHED_EVENTS GROUP BY 1"""
    assert read.sqlite_pairs(ebs.folder / "out.sqlite", query) == pytest.approx(
        {row["pid"] << 24 | row["tid"]: row["cpu_s"] for row in threads}, abs=1e-5
    )


def test_inlined_functions_are_frames(ebs):
    ebs("run", "--events", "page-faults:period=1", "--", ebs.workload("call_tree"), 50)
    for kind in ("sqlite", "pprof", "folded", "perfetto"):
        ebs("export", "-o", f"out.{kind}")
        weights = read.own_weights(kind, ebs.folder / f"out.{kind}", "page-faults")
        assert (weights["outer"], weights["inner"]) == (50, 100)
    assert " inner (inline)\n" in read.pprof(ebs.folder / "out.pprof", "-top")
    assert any(stack[-2:] == ("outer", "inner") for stack in read.folded(ebs.folder / "out.folded"))
    inlined = "SELECT DISTINCT function, inlined FROM frames WHERE function IN ('outer', 'inner')"
    assert read.sqlite_pairs(ebs.folder / "out.sqlite", inlined) == {"outer": 0, "inner": 1}


def test_a_stack_that_was_cut_short_says_so(ebs):
    ebs("run", "--events", "cpu-clock", "--", ebs.workload("stacks"), "no_rules", 0.1)
    for kind in ("sqlite", "folded"):
        ebs("export", "-o", f"out.{kind}")
    stacks = read.folded(ebs.folder / "out.folded")
    cut = sum(weight for stack, weight in stacks.items() if stack[1] == "[truncated]")
    query = "SELECT kind, sum(weight) FROM samples JOIN stacks ON stacks.id = stack_id GROUP BY 1"
    assert read.sqlite_pairs(ebs.folder / "out.sqlite", query)["truncated"] == cut
    assert {stack[1] for stack in stacks if stack[-1] == "leaf"} == {"[truncated]"}


@needs_root
def test_a_tid_that_is_used_again_is_another_thread(ebs):
    namespace = ["unshare", "--pid", "--fork", "--mount-proc"]
    if finish(ebs.spawn(*namespace, ebs.workload("reuse_tid"), 701), None).returncode != 0:
        pytest.skip("cannot make a PID namespace and choose a TID in it")
    ebs("run", "--", ebs.workload("reuse_tid"), 701, prefix=namespace)
    for kind in ("sqlite", "perfetto"):
        ebs("export", "-o", f"out.{kind}")
    trace = Trace(ebs.folder / "out.perfetto")
    for life in ("first", "second"):
        tids = {s.tid for s in trace.samples if s.stack[-1].function == f"{life}_life"}
        assert [trace.threads[tid].name for tid in tids] == [life]
    lives = "SELECT thread, name FROM threads WHERE tid = 701"
    assert read.sqlite_pairs(ebs.folder / "out.sqlite", lives) == {
        "701.1": "first",
        "701.2": "second",
    }
    names = "SELECT 1 FROM ThreadNames WHERE globalTid & 0xffffff = 701"
    assert len(read.sqlite(ebs.folder / "out.sqlite", names)) == 1
