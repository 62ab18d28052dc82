"""`ebs report`, `info` and `diff` on real recordings of workloads that know their own truth."""

import json

import pytest
from harness import PARANOID, CPUS, needs_root
from scripted import columns

SPLIT = {"heavy": 50, "medium": 30, "light": 20}
UNIT = 20
EVERY_FAULT = ("--events", "page-faults:u", "--sample-after", "1", "--no-switches")


def test_a_three_way_split_is_within_three_points(any_ebs):
    any_ebs("run", "--rate", "2000", "--", any_ebs.workload("split"), "2")
    shares = any_ebs.shares()
    assert {name: shares[name] for name in SPLIT} == pytest.approx(SPLIT, abs=3)
    assert any_ebs.shares(column="total_pct")["work"] > 95
    info = any_ebs.info()
    assert (info["complete"], info["stop_reason"]) == (True, "application-exit")
    assert sum(row["self"] for row in any_ebs.json("report")) == info["events"][0]["estimated"]


def test_error_bars_cover_the_truth_in_repeated_runs(ebs):
    for run in range(20):
        ebs("run", "--stacks", "none", "-o", f"{run}.ebs", "--", ebs.workload("split"), "0.15")
    rows = ebs.json("report", ".", "--by", "file,function")
    assert len({row["file"] for row in rows}) == 20
    covered = 0
    for run in range(20):
        for row in ebs.json("report", f"{run}.ebs", "--no-inline"):
            if row["function"] in SPLIT:
                covered += abs(row["self_pct"] - SPLIT[row["function"]]) <= row["error_pct"]
                assert row["error_pct"] < 15
    # 57 are due. Even if a run's three always missed together, chance would fail 1 in 300,000.
    assert covered >= 39


@pytest.fixture
def tree(ebs):
    """Records call_tree's every fault. A starved collector may lose some, and gets another try."""
    for _ in range(5):
        ran = ebs("run", *EVERY_FAULT, "--", ebs.workload("call_tree"), UNIT, 800000)
        if not ebs.info()["lost"] and ebs.shares(column="total")["everything"] >= 20 * UNIT:
            break
    return json.loads(ran.stdout)


def subtree(rows, root):
    """In units: a fault on a page of code or data may come on top."""
    start = next(i for i, row in enumerate(rows) if row["function"] == root)
    top, found = rows[start]["depth"], []
    for row in rows[start:]:
        if found and row["depth"] <= top:
            break
        figures = (round(row["self"] / UNIT), round(row["total"] / UNIT))
        found.append((row["depth"] - top, row["function"], *figures))
    return found


def test_trees_recursion_inlining_and_lines(ebs, tree):
    down = ebs.json("report", "--tree", "top-down")
    assert subtree(down, "everything")[0] == (0, "everything", 0, 20)
    assert subtree(down, "left_side") == [(0, "left_side", 0, 6), (1, "shared", 6, 6)]
    assert subtree(down, "right_side") == [(0, "right_side", 4, 6), (1, "shared", 2, 2)]
    assert subtree(down, "descend") == [(depth, "descend", 1, 5 - depth) for depth in range(5)]
    assert subtree(down, "outer") == [(0, "outer", 1, 3), (1, "inner", 2, 2)]
    assert round(ebs.shares(column="total")["descend"] / UNIT) == 5

    up = subtree(ebs.json("report", "--tree", "bottom-up"), "shared")
    callers = [row for row in up if row[0] < 2]
    assert callers == [(0, "shared", 8, 8), (1, "left_side", 6, 6), (1, "right_side", 2, 2)]

    whole = ebs.json("report", "--tree", "top-down", "--no-inline")
    assert subtree(whole, "outer") == [(0, "outer", 3, 3)]

    (line,) = [r for r in ebs.json("report", "--by", "line") if r["function"] == "inner"]
    assert line["line"].endswith(f"call_tree.c:{tree['inner_line']}")
    assert line["self"] == 2 * UNIT


@needs_root
def test_a_sleeping_function_shows_in_wall_time_and_not_in_cpu_time(ebs):
    truth = json.loads(ebs("run", "--switch-stacks", "--", ebs.workload("napper")).stdout)
    wall = {row["function"]: row for row in ebs.json("report", "--event", "wall")}
    nap, work = wall["nap"], wall["work"]
    share = truth["nap_s"] / (truth["nap_s"] + truth["work_s"])
    assert nap["total"] / (nap["total"] + work["total"]) == pytest.approx(share, abs=0.03)
    assert nap["total"] / 1e9 == pytest.approx(truth["nap_s"], rel=0.05)
    assert nap["total_synchronization"] > 0.9 * nap["total"] and nap["total_pct"] > 65
    assert ebs.shares(column="total_pct").get("nap", 0) < 10

    waits = ebs.json("report", "--event", "switches", "--tree", "top-down")
    assert sum(row["total_synchronization"] for row in waits if row["function"] == "nap") == 40
    (thread,) = ebs.json("threads")
    off = sum(row["self"] for row in ebs.json("report", "--event", "off-cpu")) / 1e9
    states = ("waiting_s", "preempted_s", "runnable_s")
    assert off == pytest.approx(sum(thread[state] or 0 for state in states), abs=1e-5)


@pytest.mark.skipif(PARANOID < 2, reason="this kernel lets everyone take stacks at switches")
def test_without_privilege_waits_have_threads_but_no_tree(user_ebs):
    user_ebs("run", "--switch-stacks", "--", user_ebs.workload("napper"), 10)
    refused = user_ebs("report", "--event", "off-cpu", "--tree", "top-down", status=1)
    assert "root" in refused.stderr and not refused.stdout
    (thread,) = user_ebs.json("report", "--event", "switches", "--by", "thread")
    assert thread["self_synchronization"] >= 10


def record_faults(ebs, name, percent, **options):
    command = ("taskset", "-c", CPUS[0], ebs.workload("call_tree"), 250, 10000, percent)
    events = ("--events", "page-faults:u", "--sample-after", "3", "--stacks", "none")
    ebs("run", *events, "-o", name, "--", *command, **options)
    return name


def test_imbalance_names_the_rank_that_does_more(ebs):
    for rank, percent in enumerate([100, 100, 250, 150]):
        env = {"OMPI_COMM_WORLD_RANK": str(rank), "OMPI_COMM_WORLD_SIZE": "4"}
        record_faults(ebs, "rank%r.ebs", percent, env=env)
    worst = ebs.json("report", ".", "--imbalance")[0]
    assert columns([worst], "function", "max_rank") == [("right_side", 2)]
    assert (worst["min"], worst["mean"], worst["max"]) == pytest.approx((1000, 1500, 2500), abs=10)
    assert ebs.shares(".", column="self")["shared"] == pytest.approx(8000, abs=40)


def test_diff_flags_thirty_percent_more_and_nothing_else(ebs):
    before = [record_faults(ebs, f"a{run}.ebs", 200) for run in range(3)]
    after = [record_faults(ebs, f"b{run}.ebs", 260) for run in range(3)]
    assert not any(row["significant"] for row in ebs.json("diff", *before[:2]))
    for sides in ((before[0], after[0]), ("--before", *before, "--after", *after)):
        rows = [row for row in ebs.json("diff", *sides) if row["function"] != "[total]"]
        (changed,) = [row for row in rows if row["significant"]]
        assert changed["function"] == "right_side"
        assert changed["change_pct"] == pytest.approx(30, abs=1)
        ebs("diff", *sides, "--fail-above", "20", status=3)
        ebs("diff", *sides, "--fail-above", "40")


def test_the_printed_activity_runs_again_with_the_same_arguments(ebs):
    word = "a\tb \nc\u202e\u05d0\x7f"
    assert ebs("run", "--events", "cpu-clock", "--", "printf", "%s", word).stdout == word
    activity = ebs("info", "--activity").stdout
    assert activity.replace("\n", "").isprintable()
    (ebs.folder / "again.xml").write_text(activity, encoding="utf-8")
    assert ebs("run", "--config", "again.xml").stdout == word
